"""The forecast task (`--warn`): will a limit be crossed within the warning time?"""
