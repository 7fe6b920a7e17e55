"""One gateway shares channels and alarms with another, by radio or through the fleet's broker.

A link has one sender and one receiver, who hold the same key. `frames` is what they say, `sender`
and `receiver` are the two ends, and none of the three does I/O. `runtime.peers` runs them.

A tag proves who made a frame, but not when. So the receiver believes only frames that carry its
ticket, a random number that it gives out in a call:

    sender                                    receiver
      update (no ticket, clock 100)   ->      does not believe it
                                      <-      call (ticket 7, answers that update)
      update (ticket 7, clock 101)    ->      believes it, and now knows the sender's clock

The sender obeys only a call that answers what it sent in the last minute. From then on, each
update's clock tells the receiver how old it is, so one that was recorded and played back later
changes no alarm. Neither end needs a disk or the time of day for this, and a restart of either
costs one call.
"""
