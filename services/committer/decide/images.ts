/**
 * A tag can move while a job runs. So the first digest that a node reports for an image is logged, and holds for the
 * whole application. A node that has reported one waits for the answer, so no container ever runs another.
 */

import { pinnedDigestOf } from "../../core/images/pins.js";
import { limits } from "../../core/limits.js";
import type { ContainerImage, Event, Report } from "../../core/messages.generated.js";
import type { Container } from "../../core/model/containers.js";
import type { Node } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";

export function decidePin(container: Container, digest: string): Event | null {
  const { application } = container.request;
  const image = container.launch?.image;
  if (!image || container.stopping !== null || pinnedDigestOf(container) !== null) return null;
  if (application.images.length < limits.imagesPerApplication) {
    return { type: "ImagePinned", application: application.id, image, digest };
  }
  const message = `its application has named ${limits.imagesPerApplication} images by a tag, which is the limit`;
  return { type: "ContainersStopped", containers: [container.id], reason: "FAILED", message };
}

/** A repeated report is answered again. A container that gets no answer is being stopped. */
export function imageAnswers(state: State, node: Node, reports: readonly Report[]): ContainerImage[] {
  const answers: ContainerImage[] = [];
  for (const report of reports) {
    const container = report.type === "TagResolved" ? state.containers.get(report.container) : undefined;
    const digest = container?.node === node && pinnedDigestOf(container);
    if (digest) answers.push({ container: container.id, digest });
  }
  return answers;
}
