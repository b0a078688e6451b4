"""From --tool and the settings beside it to the reviewer that they name."""

from typing import NamedTuple

from evalkit.errors import UsageError
from evalkit.models.spec import ModelSpec, api_families
from evalkit.models.tool import Tool
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.tools.preset import Preset, preset_file, read_preset


class ChosenTool(NamedTuple):
    """A tool with the preset that it came from."""

    preset: Preset
    tool: Tool

    @classmethod
    def named(cls, text: str, args: tuple[str, ...] = ()) -> "ChosenTool":
        """Read the preset with this name or path."""
        if any("\0" in word for word in (text, *args)):
            raise UsageError("--tool or --tool-arg holds a zero byte. Type it again.")
        preset = read_preset(file := preset_file(text.strip()))
        return cls(preset, preset.tool(file, args))

    @property
    def model(self) -> ModelSpec:
        return ModelSpec(kind="command", target=self.tool.label, tool=self.tool)

    def wants_tree(self, settings: PersonaSettings) -> bool:
        """Return whether the tool gets a tree. An agent can do without on the example, which has none."""
        is_wanted = self.preset.repository != "none"
        if is_wanted and settings.uses_example_pulls and self.tool.kind == "linter":
            raise UsageError(
                f"{self.tool.name} reads a repository, and the example has none. Name a --dataset or --repo."
            )
        return is_wanted and not settings.uses_example_pulls

    def require_usable(self, settings: PersonaSettings, gateway: ModelSpec | None) -> None:
        """Refuse a task, a model or a cluster that the tool cannot work with."""
        name, apis = self.tool.name, self.preset.apis
        if (task := settings.chosen_task.name) not in self.preset.tasks:
            raise UsageError(f"{name} cannot take the task {task}. Use --task {self.preset.tasks[0]}.")
        if settings.ray:
            raise UsageError("--tool does not work under --ray: evalkit copies no files to the nodes.")
        if self.tool.kind == "linter":
            if gateway:
                raise UsageError(f"{name} is a linter, and calls no model. Leave out --gateway.")
        elif not gateway:
            raise UsageError(f"{name} is an agent, and needs a model. Pass --gateway {apis[0]}:NAME.")
        elif set(apis).isdisjoint(api_families(gateway)):
            raise UsageError(
                f"{name} speaks only the API of {apis[0]}: models, and the gateway translates nothing. "
                f"Pass --gateway {apis[0]}:NAME, or a local model."
            )
