// An agent behind LangChain.js's own middleware. It prints its interrupts, reads a resume map,
// and prints what its tools did and what the model was told.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { Command, MemorySaver } from "@langchain/langgraph";
import { FakeToolCallingModel, createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";

const paid = [];
const refund = tool((args) => `payment ${paid.push(args)}`, {
  name: "refund",
  description: "Refund an order",
  schema: z.object({ orderId: z.string(), amount: z.number() }),
});
const calls = JSON.parse(process.argv[2]).map((args, n) => ({ id: `c${n}`, name: "refund", args }));

const agent = createAgent({
  model: new FakeToolCallingModel({ toolCalls: [calls, []] }),
  tools: [refund],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
  checkpointer: new MemorySaver(),
});
const config = { configurable: { thread_id: "1" } };

const paused = await agent.invoke({ messages: [{ role: "user", content: "Refund me" }] }, config);
console.log(JSON.stringify(paused.__interrupt__));

const [line] = await once(createInterface({ input: process.stdin }), "line");
const { messages } = await agent.invoke(new Command({ resume: JSON.parse(line) }), config);
const told = messages.filter(({ type }) => type === "tool").map(({ content }) => content);
console.log(JSON.stringify({ paid, told }));
