"""The base class of every block of config keys, and the way to declare a key."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator


def key(description: str, *, default: Any = None, example: Any = None, required: bool = False) -> Any:
    """Declare a config key. Its default is written as a user would write it, and is parsed by the same rule."""
    return Field(
        ... if required else default,
        description=description,
        examples=None if example is None else [example],
        validate_default=default is not None,
    )


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _read_as_written(cls, data: Any) -> Any:
        data = cls.expand({} if data is None else data)
        if not isinstance(data, dict):
            return data
        # A key with nothing after it is as good as absent, unless that would quietly turn the sandbox off.
        optional = cls.model_fields.keys() - {"sandbox"}
        return {name: v for name, v in data.items() if v is not None or name not in optional}

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Turn a section's short or foreign form into its keys."""
        return data
