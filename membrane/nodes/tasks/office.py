"""What the tasks graph's steps share: the catalogue, and who may use what is in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from membrane.checkpoints.database import Database
from membrane.errors import ConfigError
from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.tasks import access, workflows
from membrane.policy.tasks.skills import CALL_API, Catalogue, Skill
from membrane.state.base import Reason
from membrane.state.proposal import Action, Proposal
from membrane.state.tasks.skills import TAKEN, Tasks, Template
from membrane.tools.connectors import Connectors
from membrane.tools.tasks.connect import environment
from membrane.tools.tasks.queries import WANTING
from membrane.tools.tiers import EffectTool, Tool

_WANTING = {**WANTING, CALL_API: "Set `endpoint` to one of those under [tasks.endpoints]."}


@dataclass(frozen=True)
class Office:
    db: Database
    settings: Tasks
    outgoing: OutgoingFilter
    tools: Mapping[str, Tool | EffectTool]
    catalogue: Catalogue
    environment: str

    @classmethod
    def open(
        cls, home: Connectors, tools: dict[str, Tool | EffectTool], templates: Mapping[str, tuple[str, Template]]
    ) -> Self:
        """Each of `tools` is a skill, and gets a guard. `templates` has each one's file, by its name."""
        skills = Catalogue({name: _skill(tool) for name, tool in tools.items()}, _WANTING)
        ready, wanting = dict(skills.skills), dict(_WANTING)
        for name, (file, template) in templates.items():
            flow = workflows.workflow(name, template)
            if problems := [*workflows.problems(flow, skills), *["A skill has its name."] * (name in tools)]:
                raise ConfigError("\n".join(f"{file}: {problem}" for problem in problems))
            if needs := workflows.needs(flow, skills):
                wanting[name] = f"{file}: {needs}"
            else:
                ready[name] = flow
        named = {skill for rule in home.settings.tasks.allow for skill in rule.skills}
        if unknown := named - {"*", *ready, *wanting}:
            raise ConfigError(f"[[tasks.allow]] names {min(unknown)!r}. There is: {', '.join(ready)}.")
        office = cls(home.db, home.settings.tasks, home.outgoing(), tools, Catalogue(ready, wanting), environment(home))
        tools.update({name: office._guarded(tool) for name, tool in tools.items()})
        return office

    def objection(self, requester: str, skill: str) -> Reason | None:
        with self.db.read() as tx:
            user = tx.users.get(requester)
        return access.objection(self.settings.allow, requester, user, self.environment, skill)

    def _guarded(self, tool: Tool | EffectTool) -> Tool | EffectTool:
        """The executor asks again at the last moment, so a right that is withdrawn stops what was approved."""

        def may(requester: str, *workflow: str) -> bool:
            return not any(self.objection(requester, name) for name in (tool.name, *workflow))

        if isinstance(tool, Tool):
            return replace(tool, scope=lambda case, /, **args: may(case.sender) and tool.scope(case, **args))

        def holds(proposal: Proposal, action: Action, requester: str) -> bool:
            # What an earlier step returned has been seen by nobody.
            clean = not any(self.outgoing.forbidden(str(action.args[name])) for name in action.late)
            return clean and may(requester, proposal.label) and tool.precondition(proposal, action, requester)

        return replace(tool, precondition=holds)


def _skill(tool: Tool | EffectTool) -> Skill:
    if tool.parameters is None:
        raise ConfigError(f"The skill {tool.name} must name its parameters, and can't take **arguments.")
    if taken := TAKEN & tool.parameters.model_fields.keys():
        raise ConfigError(f"The skill {tool.name} can't have a parameter called {min(taken)}.")
    description = " ".join(tool.description.split()) or tool.name.replace("_", " ")
    return Skill(name=tool.name, description=description, slots=tool.parameters, acts=isinstance(tool, EffectTool))
