"""Commands that join an upstream gauge to a gateway."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tocsin.cli.options import Json, Names, Output, report


def new(
    sender: Annotated[str, Argument(metavar="FROM", help="the sender's gateway.name")],
    receiver: Annotated[str, Argument(metavar="TO", help="the receiver's gateway.name")],
    channels: Annotated[Names, Option("--channel", metavar="NAME", help="one to send")] = None,
    alarms: Annotated[Names, Option("--alarm", metavar="NAME", help="one to send")] = None,
    fleet: Annotated[bool, Option("--fleet", help="through the broker, not by radio")] = False,
    as_json: Json = False,
) -> None:
    """Write a link's key, FROM-TO.link, and print the config for both ends."""
    from tocsin.deploy.links import new_link

    made = new_link(sender, receiver, channels or (), alarms or (), fleet)
    text = (
        f"Wrote {made.key}. Keep it secret, and put it beside both configs.\n\n"
        f"# In the config of {sender}\n{made.sender_toml}\n"
        f"# In the config of {receiver}\n{made.receiver_toml}"
    )
    report(as_json, text.rstrip(), **vars(made))


def node(
    peer: Annotated[str, Argument(metavar="PEER", help="the [[sensor.peer]] that it is to be")],
    output: Output,
    config: Annotated[Path, Option("-c", "--config", help="the receiver's")] = Path("gateway.toml"),
    as_json: Json = False,
) -> None:
    """Write an Arduino library and sketch that make a microcontroller the sender."""
    from tocsin.deploy.links import write_node

    paths = write_node(peer, config, output)
    text = f"Wrote {output / 'TocsinLink'}. It holds the link's key, so keep it private."
    report(as_json, text, files=paths)


COMMANDS = (new, node)
