"""An agent on an official SDK. Usage: sdk_agent.py chat|responses|messages [stream]"""

import json
import subprocess
import sys

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
MODEL = "the-agent-s-own-choice"


def bash(arguments):
    return subprocess.run(arguments["command"], shell=True, capture_output=True, text=True).stdout


def chat(history, stream):
    from openai import OpenAI

    completions = OpenAI().chat.completions
    asked = {
        "model": MODEL,
        "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
    }
    while True:
        if stream:
            with completions.stream(messages=history, **asked) as events:
                message = events.until_done().current_completion_snapshot.choices[0].message
        else:
            message = completions.create(messages=history, **asked).choices[0].message
        if not message.tool_calls:
            return message.content
        history.append(message)
        for call in message.tool_calls:
            result = bash(json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(history, stream):
    from openai import OpenAI

    client = OpenAI().responses
    tool = {"type": "function", "name": "bash", "parameters": SCHEMA, "strict": False}
    while True:
        if stream:
            with client.stream(input=history, model=MODEL, tools=[tool]) as events:
                response = events.get_final_response()
        else:
            response = client.create(input=history, model=MODEL, tools=[tool])
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        history += response.output
        for call in calls:
            result = bash(json.loads(call.arguments))
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def messages(history, stream):
    from anthropic import Anthropic

    client = Anthropic().messages
    asked = {"model": MODEL, "max_tokens": 500, "tools": [{"name": "bash", "input_schema": SCHEMA}]}
    while True:
        if stream:
            with client.stream(messages=history, **asked) as events:
                message = events.get_final_message()
        else:
            message = client.create(messages=history, **asked)
        if not (calls := [block for block in message.content if block.type == "tool_use"]):
            return "".join(block.text for block in message.content if block.type == "text")
        results = [
            {"type": "tool_result", "tool_use_id": one.id, "content": bash(one.input)} for one in calls
        ]
        history += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print(globals()[sys.argv[1]]([{"role": "user", "content": sys.stdin.read()}], "stream" in sys.argv))
