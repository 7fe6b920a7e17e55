"""The classify task (`--target` on a time series): which hazard is happening now?"""
