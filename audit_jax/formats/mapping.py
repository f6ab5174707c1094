"""Which column of a file holds each of our fields."""

MAPPABLE = (
    *("prompt", "steps", "labels", "first_error", "outcome", "id", "split", "group", "subset", "system", "history"),
    *("slots", "renderer", "kind", "edit", "original"),
)
