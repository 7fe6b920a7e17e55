"""Commands that read the files of loggers and agencies."""

from tocsin import progress
from tocsin.cli.options import Files, Ignore, Json, Level, Output, reads_records, report
from tocsin.records.options import DEFAULTS, ReadOptions


@reads_records
def inspect(
    files: Files,
    level: Level = None,
    ignore: Ignore = None,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Show what is understood of some files: columns, units, span, gaps."""
    with progress.on_terminal() as show:
        show("Reading", 0.0)
        from tocsin.records import inspection
        from tocsin.records.contents import read_contents

        facts = inspection.inspect(read_contents(files, reading))
    report(as_json, inspection.as_text(facts), **facts)


@reads_records
def convert(
    files: Files,
    output: Output,
    ignore: Ignore = None,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Write logger files as one plain CSV, the form that a gateway reads."""
    with progress.on_terminal() as show:
        show("Reading", 0.0)
        from tocsin.records.contents import plain_frame, read_contents
        from tocsin.records.sheet import count_of
        from tocsin.records.writing import refuse_overwriting, write_csv
        from tocsin_edge.base.text import printable

        refuse_overwriting(output, files)
        contents = read_contents(files, reading)
        frame = plain_frame(contents)
        show("Writing", 0.7)
        write_csv(output, frame)
    notes = contents.table.notes
    lines = [f"Wrote {output}: {count_of(frame.height, 'row')} of {frame.width} columns."]
    text = "\n".join(map(printable, lines + [f"Note: {note}" for note in notes]))
    report(as_json, text, rows=frame.height, columns=frame.columns, notes=notes)


COMMANDS = (inspect, convert)
