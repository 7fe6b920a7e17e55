"""An outbox as JSON values, so that what it owes and whom it has told outlast a restart.

This is format 1 of what `Dispatcher.dump` gives for each output. Each message stands once, under
its id. Times are seconds before or after the dump.

    messages   {id: [source, alarm, change, severity, details, gateway, time, trust]}
    waiting    [[address, id, happened, queued, due, held, escalated, failures, refusals]]
    told       [[address, id, happened]]
    warned     [address]
    unreached  {address: error}
"""

from typing import Any

from tocsin_edge.base.schema import decode
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.core.alarms.messages import AlarmDetails, AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.outputs.delivery.outbox import Delivery, Outbox, Told

_UNKNOWN_AGE_S = 60.0


def dump(outbox: Outbox, now: float) -> dict[str, Any]:
    def since(time: float | None) -> float | None:
        return None if time is None else round(time - now, 3)

    waiting = [each for each in outbox.deliveries() if not each.message.is_drill]
    told = [(to, each) for (to, _), each in outbox.told.items() if not each.message.is_drill]
    messages = {each.message.id: each.message for each in waiting}
    messages |= {each.message.id: each.message for _, each in told}
    return {
        "type": outbox.output.type,
        "messages": {id: _dump_message(message) for id, message in messages.items()},
        "waiting": [
            [
                *(each.to.address, each.message.id),
                *map(since, (each.happened, each.queued, each.due)),
                *(each.held, each.escalated, each.failures, each.refusals),
            ]
            for each in waiting
        ],
        "told": [[to, each.message.id, since(each.happened)] for to, each in told],
        "warned": sorted(outbox.warned),
        "unreached": dict(outbox.unreached),
    }


def load(outbox: Outbox, saved: dict[str, Any], then: float | None, now: float) -> None:
    """`then` is the time of the dump, or None if unknown. Numbers no longer listed are left out."""

    def at(offset: float | None) -> float | None:
        return None if then is None or offset is None else then + offset

    if saved["type"] != outbox.output.type:
        return
    messages = {id: _load_message(id, *fields) for id, fields in saved["messages"].items()}
    known = outbox.recipients
    for address, id, happened, queued, due, held, escalated, failures, refusals in saved["waiting"]:
        if address in known:
            # With the time away unknown, it is no longer fresh, and an escalation waits no more.
            queued = now - _UNKNOWN_AGE_S if then is None else then + queued
            due = then + due if held and then is not None else now
            delivery = Delivery(messages[id], known[address], at(happened), queued, due)
            delivery.held, delivery.escalated = bool(held), bool(escalated)
            delivery.failures, delivery.refusals = int(failures), int(refusals)
            outbox.queue(delivery)
    for address, id, happened in saved["told"]:
        if address in known:
            outbox.told[address, messages[id].alarm] = Told(messages[id], at(happened))
    outbox.warned.update(known.keys() & saved["warned"])
    outbox.unreached.update((a, str(e)) for a, e in saved["unreached"].items() if a in known)
    outbox.restored = True


def _dump_message(message: AlarmMessage) -> list[object]:
    head = [*message.alarm, message.change, message.severity]
    return [*head, message.details.to_json(), message.gateway, message.time, message.trust]


def _load_message(id: str, *fields: Any) -> AlarmMessage:
    source, name, change, severity, details, gateway, time, trust = fields
    return AlarmMessage(
        AlarmId(Source(source), str(name)),
        Change(change),
        Severity(severity),
        decode(AlarmDetails, details, skip_unknown=True),
        str(gateway),
        float(time),
        ClockTrust(trust),
        id,
    )
