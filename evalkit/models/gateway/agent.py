"""A sandboxed command with a model behind the gateway, as one model."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from evalkit.isolation.sandbox import PORT
from evalkit.models.command.shell import CommandModel, open_sandboxed_command
from evalkit.models.cost_limit import cost_limit_of
from evalkit.models.gateway.connection import GatewayConnection
from evalkit.models.gateway.provider import HostedUpstream
from evalkit.models.gateway.upstream import Upstream
from evalkit.models.model import CallFailed, Identity, Model, ModelSettings, Reply, Request
from evalkit.models.prices import calls_in, dollars
from evalkit.models.spec import ModelSpec

_ADDRESS, _DUMMY_KEY = f"http://127.0.0.1:{PORT}", "evalkit-gateway"
# Both APIs' variables are always set, so that an agent which speaks the wrong API is told so.
_VARIABLES = {
    "OPENAI_BASE_URL": f"{_ADDRESS}/v1",
    "OPENAI_API_BASE": f"{_ADDRESS}/v1",
    "OPENAI_API_KEY": _DUMMY_KEY,
    "ANTHROPIC_BASE_URL": _ADDRESS,
    "ANTHROPIC_API_KEY": _DUMMY_KEY,
}


@dataclass(frozen=True)
class _Agent:
    """An agent as a model: each call runs its command once, with a gateway of its own."""

    identity: Identity
    command: CommandModel
    upstream: Upstream
    budget: int
    context_tokens: None = None

    def __call__(self, request: Request) -> Reply:
        self.upstream.prepare()
        cost_limit = cost_limit_of(request)
        with cost_limit.reviewing(self.upstream.identity) as note_cost:
            connection = GatewayConnection(self.upstream, self.budget, self.command.timeout, cost_limit)
            try:
                outcome = self.command.run(request, connection)
            finally:
                exchange = connection.close()
            if cost_limit.binds(self.identity):
                note_cost(dollars(self.identity, calls_in(Reply(text="", exchange=exchange))) or 0)
        used = {"exchange": exchange, **dict(exchange.total)}
        try:
            # Where it hung, the last call's failure is only a consequence.
            if (failure := connection.failure) and not (
                outcome.stopped == "timeout" and isinstance(failure, CallFailed)
            ):
                raise failure
            return self.command.reply(request, outcome).replace(**used)
        except CallFailed as cause:
            cause.paid_for = Reply(text="").replace(**used)
            cause.output = self.command.output_of(outcome)
            raise


@contextmanager
def open_agent(spec: ModelSpec, gateway: ModelSpec, settings: ModelSettings) -> Iterator[Model]:
    """Open the command in `spec` as an agent whose requests go through the gateway to the model `gateway`."""
    with ExitStack() as stack:
        upstream: Upstream
        if gateway.kind == "llama":
            from evalkit.models.gateway.local import LlamaUpstream
            from evalkit.models.llama.client import open_llama

            # The agent's image and mounts are not the model's.
            chosen = "docker" if settings.sandbox.image else settings.sandbox.backend
            own = settings.sandbox.replace(image=None, mounts=(), backend=chosen)
            llama = stack.enter_context(open_llama(gateway, settings.replace(sandbox=own)))
            upstream, key = LlamaUpstream(llama), ""
        else:
            upstream = provider = stack.enter_context(closing(HostedUpstream(gateway, settings)))
            key = provider.endpoint.key
        command = stack.enter_context(open_sandboxed_command(spec.target, settings, _VARIABLES, key))
        identity = command.identity.behind(upstream.identity, spec.gateway_calls)
        yield _Agent(identity, command, upstream, spec.gateway_calls)
