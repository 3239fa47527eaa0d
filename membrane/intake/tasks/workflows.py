import re
from pathlib import Path

from pydantic import ValidationError

from membrane.errors import ConfigError
from membrane.home import STARTER, TOML_FILES, WORKFLOWS, read_toml
from membrane.state.base import explain
from membrane.state.tasks.skills import Template


def read_workflows(home: Path) -> dict[str, tuple[str, Template]]:
    """Each with its file: those in the home's `workflows/` or, if it has no such folder, those that ship."""
    folder, found = home / WORKFLOWS, {}
    for path in sorted((folder if folder.is_dir() else STARTER / WORKFLOWS).glob(TOML_FILES)):
        try:
            template = Template.model_validate(read_toml(path, float))
        except ValidationError as error:
            why = re.sub(r"steps\.(\d+)\.", lambda at: f"step {int(at[1]) + 1}, ", explain(error, Template))
            raise ConfigError(f"{path}: {why}") from None
        found[path.stem.lower()] = f"{WORKFLOWS}/{path.name}", template
    return found
