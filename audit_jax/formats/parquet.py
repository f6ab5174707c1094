"""Reads Parquet files, a batch of rows at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from audit_jax.errors import InputError
from audit_jax.formats import limits
from audit_jax.formats.fields import require_distinct

MAGIC = b"PAR1"


def read(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Yields each row after its origin. Rows are numbered from 1, like lines."""
    import pyarrow
    import pyarrow.parquet

    row = size = 0
    try:
        table = pyarrow.parquet.ParquetFile(file)
        metadata, columns = table.metadata, table.schema_arrow.names
        limits.require_record_count(metadata.num_rows, name)
        limits.require_file_size(sum(metadata.row_group(i).total_byte_size for i in range(table.num_row_groups)), name)
        require_distinct(columns, name)
        for batch in table.iter_batches(batch_size=256):
            size += batch.nbytes  # The metadata counts a repeated value once.
            limits.require_file_size(size, name)
            for record in batch.to_pylist(maps_as_pydicts="strict"):
                row += 1
                yield f"{name}, row {row}", record
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        where = f"{name}, after row {row}" if row else name
        raise InputError(f"{where}: the Parquet file is cut off or damaged ({error!s:.200}). Copy it again.") from None
