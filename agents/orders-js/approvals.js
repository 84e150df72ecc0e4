// Connects any LangGraph.js graph to reviewdash: reports its questions, and resumes it once.

import { Command } from "@langchain/langgraph";
import pg from "pg";

export const TABLES = `
  CREATE TABLE IF NOT EXISTS unreported_threads (thread_id text PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS accepted_decisions (webhook_id text PRIMARY KEY);`;

// With "sync", each step is saved before the next begins.
const on = (threadId) => ({ configurable: { thread_id: threadId }, durability: "sync" });

export function approvals({ graph, name, db, url, token }) {
  // A pool apart, so that those who wait for a lock cannot starve the one who holds it.
  const locks = new pg.Pool(db.options).on("error", console.error);

  /** LangGraph takes no lock: two resumes at once would both run the node. */
  async function exclusively(threadId, work) {
    const session = await locks.connect();
    session.on("error", console.error);
    try {
      await session.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", [threadId]);
      return await work();
    } finally {
      session.release(true); // Ends the session, and with it the lock.
    }
  }

  const exists = async (threadId) => Boolean((await graph.getState(on(threadId))).createdAt);

  async function questions(threadId) {
    const { tasks } = await graph.getState(on(threadId));
    return tasks.flatMap((task) => task.interrupts.map((one) => ({ ...one, node: task.name })));
  }

  /** Reporting twice opens one approval, so when in doubt, report. */
  async function report(threadId) {
    for (const { id, value, node, response_schema } of await questions(threadId)) {
      const response = await fetch(`${url}/api/v1/approvals`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: JSON.stringify({
          graph: name,
          thread_id: threadId,
          interrupt_id: id,
          unique_id: true, // This version of LangGraph gives each question an id of its own.
          payload: value ?? null,
          node,
          response_schema,
        }),
        signal: AbortSignal.timeout(10_000),
      });
      const answer = await response.text();
      if (!response.ok) throw new Error(`reviewdash answered ${response.status}: ${answer}`);
    }
    await db.query("DELETE FROM unreported_threads WHERE thread_id = $1", [threadId]);
  }

  /** Noted first, so that `catchUp` finishes what a crash or an outage cuts short. */
  async function run(threadId, input) {
    await db.query("INSERT INTO unreported_threads VALUES ($1) ON CONFLICT DO NOTHING", [threadId]);
    if (input || (await exists(threadId))) await graph.invoke(input, on(threadId));
    await report(threadId).catch((error) => console.error(`${threadId}: ${error}`));
  }

  return {
    /** False where the thread id is taken. */
    start: (threadId, input) =>
      exclusively(threadId, async () => {
        if (await exists(threadId)) return false;
        await run(threadId, input);
        return true;
      }),

    /** False where the graph no longer asks. A repeat is acknowledged, and not applied again. */
    resume: (webhookId, { thread_id: threadId, resume }) =>
      exclusively(threadId, async () => {
        const { rowCount: isRepeat } = await db.query(
          "SELECT FROM accepted_decisions WHERE webhook_id = $1",
          [webhookId],
        );
        // An earlier attempt may have died halfway. Going on shows whether its answer was saved.
        if (isRepeat) await run(threadId, null);

        const isAsked = (await questions(threadId)).some(({ id }) => Object.hasOwn(resume, id));
        if (!isAsked) return Boolean(isRepeat);
        await db.query("INSERT INTO accepted_decisions VALUES ($1) ON CONFLICT DO NOTHING", [
          webhookId,
        ]);
        await run(threadId, new Command({ resume }));
        return true;
      }),

    /** Call at start-up, and every few seconds. */
    async catchUp() {
      const { rows } = await db.query("SELECT thread_id FROM unreported_threads");
      for (const { thread_id: threadId } of rows) {
        await exclusively(threadId, () => run(threadId, null)).catch(console.error);
      }
    },
  };
}
