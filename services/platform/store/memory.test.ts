import { MemoryStore } from "./memory.js";
import { describeStore } from "./store.contract.js";

describeStore("memory", () => {
  const store = new MemoryStore();
  return async () => store;
});
