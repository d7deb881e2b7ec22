"""A new Hub repository is private unless the caller asks for a public one, since a model holds words of its data."""

from typing import Any


def is_private(requested: bool | None) -> bool:
    """What `create_repo` is told. The Hub would take None as public. An existing repository stays as it is."""
    return True if requested is None else requested


class PrivateByDefault:
    """Listed before a class of transformers, this gives that default to both of its ways to push."""

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **kwargs: Any) -> Any:
        """As in transformers, but a new repository is private unless `private=False`."""
        return super().push_to_hub(repo_id, private=is_private(private), **kwargs)  # type: ignore[misc]

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but with `push_to_hub=True` a new repository is private unless `private=False`."""
        if kwargs.get("visibility") is None:  # the Hub's other name for this choice; it refuses both together
            kwargs["private"] = is_private(kwargs.get("private"))
        return super().save_pretrained(*args, **kwargs)  # type: ignore[misc]
