"""Reading the files that users give. Every command reads them through `table.read_table`.

    a file ▶ formats ▶ a Sheet of text cells
    Sheets ▶ long_tables, joining ▶ a Table ▶ numbers, times, channel_kind ▶ a Timeline

Cells stay text until something asks for their meaning, so a fault in a column that nobody uses
stops nothing, and every error can name its line.
"""
