// The shop: POST /refunds starts a refund, and reviewdash posts each decision to /resume.

import { setTimeout as sleep } from "node:timers/promises";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import express from "express";
import pg from "pg";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { z } from "zod";
import { TABLES, approvals } from "./approvals.js";
import { refundGraph } from "./graph.js";

const env = z
  .object({
    ORDERS_DATABASE_URL: z.string(),
    ORDERS_SECRET: z.string(),
    REVIEWDASH_URL: z.url().transform((url) => url.replace(/\/$/, "")),
    REVIEWDASH_TOKEN: z.string(),
    HOST: z.string().default("127.0.0.1"),
    PORT: z.coerce.number().default(3000),
  })
  .parse(process.env);

const RefundRequest = z.object({
  order: z.string().regex(/^[\w-]{1,64}$/),
  items: z
    .array(z.object({ item: z.string().min(1), amount: z.string().regex(/^\d{1,9}\.\d\d$/) }))
    .min(1)
    .max(100)
    .refine((all) => new Set(all.map(({ item }) => item)).size === all.length, "An item repeats"),
});

const db = new pg.Pool({ connectionString: env.ORDERS_DATABASE_URL }).on("error", console.error);
// A schema of its own: LangGraph for Python cannot read these checkpoints.
const checkpointer = new PostgresSaver(db, undefined, { schema: "orders_checkpoints" });
await checkpointer.setup();
await db.query(`${TABLES}
  CREATE TABLE IF NOT EXISTS payments (
    order_id text, item text, amount numeric NOT NULL, PRIMARY KEY (order_id, item));`);

// Stands for a payment provider, to which you would give order and item as the idempotency key.
const pay = (...payment) =>
  db.query("INSERT INTO payments VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", payment);

const graph = refundGraph({ checkpointer, pay });
const refunds = approvals({
  graph,
  name: "orders",
  db,
  url: env.REVIEWDASH_URL,
  token: env.REVIEWDASH_TOKEN,
});
const webhook = new Webhook(env.ORDERS_SECRET);
const app = express();

// Put your own sign-in before these two.
app.post("/refunds", express.json(), async (request, response) => {
  const { data, error } = RefundRequest.safeParse(request.body);
  if (error) return response.status(422).json({ detail: z.prettifyError(error) });
  response.sendStatus((await refunds.start(data.order, data)) ? 202 : 409);
});

app.get("/refunds/:order", async (request, response) => {
  const state = await graph.getState({ configurable: { thread_id: request.params.order } });
  response.status(state.createdAt ? 200 : 404).json(state.values);
});

// The signature is of the very bytes that were sent, so this body is not parsed first.
app.post("/resume", express.raw({ type: "*/*", limit: "2mb" }), async (request, response) => {
  let event;
  try {
    event = webhook.verify(request.body ?? "", request.headers);
  } catch (error) {
    if (error instanceof WebhookVerificationError) return response.sendStatus(401);
    throw error;
  }
  if (event.type !== "thread.resume" || event.data.graph !== "orders") {
    return response.sendStatus(400);
  }
  // If this throws, Express answers 500, and reviewdash sends the decision again.
  response.sendStatus((await refunds.resume(request.get("webhook-id"), event.data)) ? 204 : 409);
});

app.listen(env.PORT, env.HOST, (error) => {
  if (error) throw error;
  console.log(`The shop is at http://${env.HOST}:${env.PORT}`);
});

for (;;) {
  await refunds.catchUp().catch(console.error);
  await sleep(5_000);
}
