import { completeRequest } from "../../client/requests.js";
import { anyImage } from "../../core/images/support.js";

export function gpuNode(name: string, gpus: number, cores = 64, model = "A") {
  const capacity = { cpuMilli: cores * 1000, memoryMiB: 262_144, gpuMilli: gpus * 1000, named: [] };
  return {
    name,
    spec: {
      rack: "default",
      host: name,
      url: null,
      images: anyImage,
      lacksGateway: false,
      pool: "default",
      capacity,
      attributes: [{ name: "gpu.model", value: model }],
    },
  };
}

export function pod(gpuMilli: number, cores = 1, where: string | null = null) {
  return completeRequest({ id: "pod", size: { cpuMilli: cores * 1000, gpuMilli }, where });
}
