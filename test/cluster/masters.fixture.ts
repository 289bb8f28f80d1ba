import { connectHttp, connectKafka, Master } from "../../services/client/index.js";
import { until } from "../support/cluster.js";

/** The two ways in which a master outside a container reaches a cluster. */
export const ways = {
  Kafka: ({ brokers, prefix }) => connectKafka({ brokers, prefix, user: "alice" }),
  HTTP: ({ url, token }) => connectHttp({ url, token }),
};

/** A registered master, and the notices that it has had. */
export async function startMaster(connection, options = {}) {
  const master = await Master.register({ connection, ...options });
  const notices = [];
  master.onNotice((notice) => notices.push(notice));
  const all = (type) => notices.filter((notice) => notice.type === type);
  const nth = (type, number = 1) => until(`notice ${number} of type ${type}`, () => all(type)[number - 1]);
  return { master, all, nth };
}
