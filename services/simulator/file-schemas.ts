import { jsonSchemaOf } from "../formats/fields.js";
import { jobFile } from "../formats/job-file.js";
import { queueFile } from "../formats/queue-file.js";
import { scenarioFile } from "./scenario-fields.js";

/** What schemas/files/ holds, by file name. It comes from the definitions that read the files. */
export function fileSchemas(): Map<string, object> {
  const fields = { job: jobFile, queues: queueFile, scenario: scenarioFile };
  return new Map(
    Object.entries(fields).map(([name, field]) => [
      `${name}.json`,
      {
        $schema: "http://json-schema.org/draft-07/schema#",
        title: `Heddle ${name} file`,
        ...jsonSchemaOf(field),
        patternProperties: { "^(x-|\\$schema$)": {} },
      },
    ]),
  );
}
