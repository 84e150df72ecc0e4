// Refunds an order. Each item is asked about on its own, and all at the same time.

import { Annotation, END, START, Send, StateGraph, interrupt } from "@langchain/langgraph";

const Refund = Annotation.Root({
  order: Annotation(),
  items: Annotation(),
  outcomes: Annotation({ reducer: (all, more) => ({ ...all, ...more }), default: () => ({}) }),
});

/** `pay(order, item, amount)` must pay once, however often it is called: a crash reruns a node. */
export function refundGraph({ checkpointer, pay }) {
  async function refundItem({ order, item, amount }) {
    // On a resume this node starts again from its top, so nothing may happen before this line.
    const reply = interrupt({ action: "refund", order, item, amount });
    if (reply.approved !== true) return { outcomes: { [item]: `declined: ${reply.note}` } };

    await pay(order, item, reply.amount); // The reviewer may have edited it.
    return { outcomes: { [item]: `refunded ${reply.amount}` } };
  }

  const eachItem = ({ order, items }) =>
    items.map((item) => new Send("refund_item", { order, ...item }));

  return new StateGraph(Refund)
    .addNode("refund_item", refundItem)
    .addConditionalEdges(START, eachItem, ["refund_item"])
    .addEdge("refund_item", END)
    .compile({ checkpointer });
}
