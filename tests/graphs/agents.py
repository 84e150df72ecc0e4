"""An agent on a scripted model, with tools that say when they have run."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool


class Transferrer(GenericFakeChatModel):
    """Asks for one transfer for each number that the user wrote."""

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        answered = isinstance(messages[-1], ToolMessage)
        amounts = [] if answered else [int(word) for word in messages[-1].text.split()]
        calls = [
            {"name": "transfer", "args": {"amount": amount, "to": "acct_1"}, "id": f"call{amount}"}
            for amount in amounts
        ]
        message = AIMessage("On it." if calls else "Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


def agent(ran, mode="batched", review=True, amounts=int):
    @tool
    def transfer(amount: amounts, to: str):
        """Move money."""
        ran.append(amount)
        return "moved"

    middleware = HumanInTheLoopMiddleware({"transfer": review}, interrupt_mode=mode)
    return create_agent(Transferrer(messages=iter([])), [transfer], middleware=[middleware])


def saying(text):
    return {"messages": [{"role": "user", "content": text}]}
