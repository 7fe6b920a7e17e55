"""A microcontroller as the sender of a link: an Arduino library, whose source is plain C99.

When to send is translated from the gateway's own `pacing`. The frames are those of
`tocsin_edge.sharing.frames`.
"""
