/** The flags with which `heddle node` and `heddle dev` both say what a machine offers. */

import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Option } from "commander";
import { InputError } from "../../core/errors.js";
import { registryPattern } from "../../core/images/reference.js";
import type { Attribute } from "../../core/messages.generated.js";
import { parseGpu, parseMemory } from "../../formats/units.js";
import type { Machine } from "../../node/machine/machine.js";
import type { NodeOptions } from "../../node/node-options.js";
import { flag, repeated } from "../flags/options.js";
import { commaList, parsed } from "../flags/values.js";

export interface OfferFlags {
  readonly gpu?: string;
  readonly attribute?: string[];
  readonly secrets?: string;
}

export interface ImageFlags {
  readonly allowMount?: string[];
  readonly insecureRegistry?: string[];
  readonly imageSpace: string;
  readonly cdiFolder?: string[];
}

/** `mountsByDefault` is for the help text. */
export function imageFlags(mountsByDefault: string): Option[] {
  const list = (usage: string, text: string): Option => flag(usage, text).argParser(repeated);
  return [
    list("--allow-mount <folder>", `images may mount it, and what is below it (default: ${mountsByDefault})`),
    list("--insecure-registry <host:port>", "pull from it over plain HTTP; repeat it, or join with commas"),
    flag("--image-space <amount>", "the room for unpacked images").default("100Gi"),
    list("--cdi-folder <folder>", "has the GPUs' CDI files (default: /etc/cdi and /var/run/cdi)"),
  ];
}

export function imageOptions(flags: ImageFlags): Partial<NodeOptions> {
  const insecureRegistries = commaList(flags.insecureRegistry).map((registry) => {
    if (registryPattern.test(registry)) return registry.toLowerCase();
    throw new InputError(`--insecure-registry: write ${registry} as HOST:PORT, as it stands in the names of images`);
  });
  return {
    insecureRegistries,
    mountFolders: commaList(flags.allowMount).map((path) => existingFolder("--allow-mount", path)),
    imageSpaceMiB: parsed("--image-space", flags.imageSpace, parseMemory),
    cdiFolders: flags.cdiFolder && commaList(flags.cdiFolder).map((path) => existingFolder("--cdi-folder", path)),
  };
}

/** `devices` is empty if more GPUs are offered than were found. They are then called 0, 1 and so on. */
export function offeredGpus(flags: OfferFlags, machine: Machine): { gpus: number; devices: Machine["devices"] } {
  const gpuMilli = parsed("--gpu", flags.gpu, (text) => parseGpu(text, "down")) ?? machine.devices.length * 1000;
  if (gpuMilli % 1000 !== 0) throw new InputError("--gpu: a node offers whole devices");
  const gpus = gpuMilli / 1000;
  return { gpus, devices: gpus <= machine.devices.length ? machine.devices : [] };
}

export function offeredAttributes(flags: OfferFlags, machine: Machine, gpus: number): Attribute[] {
  const given = pairs(flags.attribute);
  const found = machine.attributes.filter(({ name }) => !given.some((attribute) => attribute.name === name));
  return [...found.filter(({ name }) => gpus > 0 || name !== "gpu.model"), ...given];
}

/** A name alone has the value `true`. */
export function pairs(texts: string[] | undefined): Attribute[] {
  return commaList(texts).map((text) => {
    const [name = "", ...rest] = text.split("=");
    return { name: name.trim(), value: rest.length === 0 ? "true" : rest.join("=").trim() };
  });
}

export function secretsFolder({ secrets: path }: OfferFlags): string | undefined {
  if (!path) return undefined;
  const folder = existingFolder("--secrets", path);
  if ((statSync(folder).mode & 0o007) === 0) return folder;
  throw new InputError(`--secrets: every account on this machine can enter ${path}. Run: chmod 700 ${path}`);
}

function existingFolder(flagName: string, path: string): string {
  try {
    if (statSync(path).isDirectory()) return resolve(path);
  } catch {
    // The message below serves for every cause.
  }
  throw new InputError(`${flagName}: ${path} is not a folder`);
}
