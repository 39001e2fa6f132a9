"""DuckDB as a calculator on Arrow columns."""

import pyarrow as pa

# It sees only the table that it is handed: no file, no network, and so no download of an extension.
CONFINED = {"enable_external_access": False, "autoinstall_known_extensions": False}


def query(sql: str, cells: pa.Table, **parameters: object) -> pa.Table:
    """Run SQL on the table `cells`. Users' text goes in `parameters`, never into `sql`."""
    import duckdb

    with duckdb.connect(config={**CONFINED}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.register("cells", cells)
        return pa.table(connection.sql(sql, params=parameters))
