"""A tool-calling agent whose risky calls wait for a person, through LangChain's middleware.

It runs on a scripted model, unless SUPPORT_MODEL names a real one as "provider:model".
"""

import os
import re
from typing import Any
from uuid import uuid4

import ledger
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


@tool
def issue_credit(customer: str, amount: float, runtime: ToolRuntime) -> str:
    """Credit an amount to a customer's account."""
    # The call's id stays the same if this runs again, so it serves as the idempotency key.
    return ledger.pay(f"credit-{runtime.tool_call_id}", customer, ledger.money(amount))


@tool
def send_email(customer: str, subject: str, body: str, runtime: ToolRuntime) -> str:
    """Write to a customer."""
    return ledger.record(f"email-{runtime.tool_call_id}", f"Emailed {customer}: {subject}")


class ScriptedModel(BaseChatModel):
    """Answers "cust_9 was charged 35.50 twice" with a credit and an apology."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages[-1]))])

    def _reply(self, last: BaseMessage) -> AIMessage:
        if isinstance(last, ToolMessage):
            return AIMessage("I have done what the reviewer allowed.")
        customer = re.search(r"\bcust_\d+", last.text)
        amount = re.search(r"\b\d+\.\d\d\b", last.text)
        if not (customer and amount):
            return AIMessage("Which customer is it, and for what amount?")
        credit = {"customer": customer[0], "amount": float(amount[0])}
        body = f"Hello,\n\nWe made a mistake, and are crediting {amount[0]} to your account."
        email = {"customer": customer[0], "subject": "Sorry about your bill", "body": body}
        return AIMessage(
            "That charge was our mistake. I will credit it and apologise.",
            tool_calls=[
                ToolCall(name="issue_credit", args=credit, id=uuid4().hex),
                ToolCall(name="send_email", args=email, id=uuid4().hex),
            ],
        )


graph = create_agent(
    os.environ.get("SUPPORT_MODEL") or ScriptedModel(),
    tools=[issue_credit, send_email],
    system_prompt="You put billing mistakes right, and tell the customer.",
    middleware=[
        HumanInTheLoopMiddleware(
            {
                "issue_credit": {"allowed_decisions": ["approve", "edit", "reject"]},
                "send_email": True,
            }
        )
    ],
)
