"""Runs every A2A operation with the official client. tests/a2a/clients.test.ts scripts the model.

Usage: client.py ORIGIN BINDING TOKEN WEBHOOK
"""

import asyncio
import sys
from uuid import uuid4

import httpx
from a2a import types
from a2a.client import A2AClientError, ClientConfig, create_client
from a2a.types import TaskState
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

ORIGIN, BINDING, TOKEN, WEBHOOK = sys.argv[1:]


def connect(token, streaming):
    # A proxy in the environment has no business with a server on loopback.
    http = httpx.AsyncClient(
        headers={"Authorization": f"Bearer {token}"}, timeout=30, trust_env=False
    )
    config = ClientConfig(
        httpx_client=http, supported_protocol_bindings=[BINDING], streaming=streaming
    )
    return create_client(ORIGIN, config)


async def send(client, part, configuration=None, **fields):
    message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [part], **fields}
    request = {"message": message, "configuration": configuration}
    events = client.send_message(ParseDict(request, types.SendMessageRequest()))
    return [event async for event in events]


def text_of(artifacts):
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


async def refused(error, call):
    try:
        await call
    except error as raised:
        return str(raised)
    raise AssertionError(f"{error.__name__} was not raised")


async def converse(blocking, streaming):
    [sent] = await send(blocking, {"text": "hello"})
    task = sent.task
    assert (task.status.state, text_of(task.artifacts)) == (TaskState.TASK_STATE_COMPLETED, "Hi.")
    assert await blocking.get_task(types.GetTaskRequest(id=task.id)) == task

    asking = await send(streaming, {"text": "pay"}, contextId=task.context_id)
    status = asking[-1].status_update.status
    assert status.state == TaskState.TASK_STATE_INPUT_REQUIRED, asking
    approval = MessageToDict(status.message.parts[1].data) | {"approved": True}
    paying = await send(streaming, {"data": approval}, taskId=asking[0].task.id)
    chunks = [event.artifact_update.artifact for event in paying]
    assert text_of([*paying[0].task.artifacts, *chunks]) == "It is paid.", paying
    assert paying[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED

    first = await blocking.list_tasks(types.ListTasksRequest(page_size=1))
    rest = await blocking.list_tasks(types.ListTasksRequest(page_token=first.next_page_token))
    assert [it.id for it in [*first.tasks, *rest.tasks]] == [asking[0].task.id, task.id]
    assert (first.total_size, rest.next_page_token) == (2, "")
    since = types.ListTasksRequest(
        status=TaskState.TASK_STATE_COMPLETED,
        status_timestamp_after=first.tasks[0].status.timestamp,
        include_artifacts=True,
    )
    assert [text_of(it.artifacts) for it in (await blocking.list_tasks(since)).tasks] == [
        "It is paid."
    ]


async def push_and_cancel(blocking, client):
    [sent] = await send(blocking, {"text": "wait"}, {"returnImmediately": True})
    task = sent.task.id
    for name in ["kept", "dropped"]:
        config = await client.create_task_push_notification_config(
            types.TaskPushNotificationConfig(task_id=task, id=name, url=WEBHOOK, token=name)
        )
        assert (config.id, config.url, config.token) == (name, WEBHOOK, "")
    assert config == await client.get_task_push_notification_config(
        types.GetTaskPushNotificationConfigRequest(task_id=task, id="dropped")
    )
    await client.delete_task_push_notification_config(
        types.DeleteTaskPushNotificationConfigRequest(task_id=task, id="dropped")
    )
    left = await client.list_task_push_notification_configs(
        types.ListTaskPushNotificationConfigsRequest(task_id=task)
    )
    assert [it.id for it in left.configs] == ["kept"]

    events = client.subscribe(types.SubscribeToTaskRequest(id=task))
    assert (await anext(events)).task.status.state == TaskState.TASK_STATE_WORKING
    canceled = await client.cancel_task(types.CancelTaskRequest(id=task))
    assert canceled.status.state == TaskState.TASK_STATE_CANCELED
    assert [event.status_update.status async for event in events] == [canceled.status]
    return task


async def fail(client, ended):
    await refused(errors.TaskNotFoundError, client.get_task(types.GetTaskRequest(id="none")))
    await refused(
        errors.InvalidParamsError, client.list_tasks(types.ListTasksRequest(page_size=101))
    )
    await refused(
        errors.ContentTypeNotSupportedError, send(client, {"url": "http://127.0.0.1/a.png"})
    )
    late = client.subscribe(types.SubscribeToTaskRequest(id=ended))
    await refused(errors.UnsupportedOperationError, anext(late))
    async with await connect("wrong", False) as nobody:
        assert "401" in await refused(A2AClientError, nobody.list_tasks(types.ListTasksRequest()))


async def main():
    async with await connect(TOKEN, False) as blocking, await connect(TOKEN, True) as streaming:
        await converse(blocking, streaming)
        await fail(streaming, await push_and_cancel(blocking, streaming))
        card = await blocking.get_extended_agent_card(types.GetExtendedAgentCardRequest())
        assert card.description == "For members"


asyncio.run(main())
