"""Files on a disk or in a bucket, locks, checksums, checkpoints, and the run folder with its identities."""
