"""Data files: reading CSV and Parquet as they come, and writing predictions.

`layout` finds where a text file's table is, `records` splits it into cells of text, and
`reading` offers it as a `Table` whose columns are typed when they are asked for.
"""
