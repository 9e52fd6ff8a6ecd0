"""Runs an Inspect task with a sample for each application, and prints the scores."""

import json
import os

import anyio
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool
from note import save_async

from onlooker.inspect_ai import current_session, sample_session, verified, watched

APPS = json.loads(os.environ["APPS"])


@tool
def save_note():
    async def execute(url: str):
        """Save the note.

        Args:
            url: The application's address.
        """
        await save_async(current_session().cdp_url, url)
        return "Saved"

    return execute


def answer(messages, *_):
    """The model says that it is done in every case, and in one it has done nothing."""
    url = messages[0].text
    if len(messages) == 1 and url != APPS["idle"]:
        return ModelOutput.for_tool_call("mockllm", "save_note", {"url": url})
    return ModelOutput.from_content("mockllm", "I saved the note.")


def counted(*arguments):
    # Without a count of tokens, the mock model would download a tokenizer.
    output = answer(*arguments)
    output.usage = ModelUsage()
    return output


@solver
def cancelled():
    """Runs out of time once its session is open, in the way that a time limit ends a solver."""

    async def solve(state, generate):
        with anyio.CancelScope() as limit:
            async with sample_session(state, os.environ["POLICY"]):
                limit.cancel()
                await anyio.sleep_forever()
        return state

    return solve


samples = [Sample(url, id=name, metadata={"onlooker": {"vars": {"base": url}}}) for name, url in APPS.items()]
policy = os.environ["POLICY"]
tasks = [
    Task(samples, solver=watched([use_tools(save_note()), generate()], policy), scorer=verified(), name="watched"),
    Task(samples[-1:], solver=generate(), scorer=verified(), name="unwatched"),
    Task(samples[-1:], solver=cancelled(), scorer=verified(), name="cancelled"),
]
results = {}
for log in eval(tasks, model=get_model("mockllm/model", custom_outputs=counted), display="none"):
    assert log.status == "success", log.error
    scores = {sample.id: sample.scores["verified"].model_dump() for sample in log.samples}
    results[log.eval.task] = {"accuracy": log.results.scores[0].metrics["accuracy"].value, "scores": scores}
print(json.dumps(results))
