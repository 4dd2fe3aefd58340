/** A hand-over from Volcano or Kubeflow that is half done, or done wrongly. */
import { ANNOTATIONS } from '../../api/names.ts';
import { formatOfKind, JOB_FORMATS } from '../../formats/adoptable.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import { marksForPods } from '../../formats/job-marks.ts';
import { listAt, mapAt, textAt, valueAt } from '../../util/json.ts';
import { covers } from '../../formats/programs.ts';
import { adoptedKinds, adoptsIn } from '../adoption.ts';
import { typeOf } from '../fields.ts';
import { KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';
import { someOf } from '../../util/text.ts';

const ADOPTABLE = JOB_FORMATS.flatMap(({ type, controller }) => (controller ? typeOf(type) : []));

export const volcanoControllersFlag: Rule = {
  name: 'volcano-controllers-flag',
  severity: 'error',
  description:
    "Volcano's controller manager has a `--controllers` flag that its release refuses, so it exits, while its old pod may go on running Jobs. The flag needs 1.10, and `*` beside other entries needs 1.14. A list that only turns controllers off is reported too, since it leaves none on.",
  reads: [KINDS.deployment],
  *check(inventory) {
    for (const { object, path, fault, handOver } of inventory.controllers) {
      if (!fault || typeOf(object) === KINDS.pod) continue;
      yield {
        object,
        path,
        message: `${fault}.`,
        fix: `Remove that flag. To hand its Jobs to Holdfast, ${handOver}.`,
      };
    }
  },
};

export const handOverUnfinished: Rule = {
  name: 'hand-over-unfinished',
  severity: 'warning',
  description:
    "Holdfast's operator has `--adopt`, but Volcano's or Kubeflow's own controller still runs those jobs, perhaps from a pod left over from a rollout. Holdfast takes none of them until it is gone.",
  reads: [KINDS.deployment, KINDS.pod],
  *check(inventory) {
    const adopted = adoptedKinds(inventory);
    const rivals = inventory.controllers.flatMap((controller) => {
      const { controls, running } = controller;
      const kinds = (running ? (controls?.kinds ?? []) : []).filter((kind) =>
        controls?.namespace ? adoptsIn(inventory, kind, controls.namespace) : adopted.includes(kind),
      );
      return kinds.length > 0 ? [{ ...controller, kinds: kinds.join(' and ') }] : [];
    });
    const deployed = new Set(
      rivals.flatMap(({ object, kinds }) => (typeOf(object) === KINDS.pod ? [] : kinds)),
    );
    for (const { object, path, kinds, handOver } of rivals) {
      const isPod = typeOf(object) === KINDS.pod;
      if (isPod && deployed.has(kinds)) continue;
      yield {
        object,
        path,
        message: `Holdfast is to adopt each ${kinds}, but takes none while this ${isPod ? 'old pod of their own controller is there' : 'controller runs them'}.`,
        fix: isPod
          ? 'Wait for the rollout to remove it. If it stays, see why the new pod does not start, or whether its node is down.'
          : `To hand over, ${handOver}.`,
      };
    }
  },
};

export const jobWithoutController: Rule = {
  name: 'job-without-controller',
  severity: 'error',
  description:
    'Nothing runs this job. Its own controller is turned off, and Holdfast does not adopt it. Either that controller started it before the hand-over, or `--adopt` and `--adopt-namespaces` do not cover it.',
  reads: [...ADOPTABLE, KINDS.deployment],
  *check(inventory) {
    const { controllers } = inventory;
    for (const { object, adopted } of inventory.workloadsOf(...ADOPTABLE)) {
      const format = formatOfKind(object);
      if (!format || adopted || !object.metadata.uid || format.claim(object as StoredJob) !== 'Open')
        continue;
      const { name: kind, adoptWords } = format.type;
      const project = format.controller?.project;
      const own = controllers.filter((one) => one.project === project);
      const namespace = inventory.namespaceOf(object);
      if (own.length === 0 || own.some((one) => one.running && covers(one, kind, namespace))) continue;
      const started = valueAt(object, 'status', 'conditions') !== undefined;
      yield {
        object,
        path: [],
        message: `Nothing runs this job: ${project}'s controller is turned off for it, and Holdfast does not adopt ${started ? 'a job that another has started' : 'it'}.`,
        fix: started
          ? `Turn ${project}'s controller on until the job ends, or delete the job and create it again.`
          : `Start Holdfast's operator with --adopt ${adoptWords?.at(-1)}, for this namespace too, or turn ${project}'s controller on.`,
      };
    }
  },
};

export const volcanoAnnotationNotCarried: Rule = {
  name: 'volcano-annotation-not-carried',
  severity: 'warning',
  description:
    'An adopted Volcano Job has an annotation, such as `volcano.sh/preemptable`, that its pods do not get. It was changed after the job started, or an older Holdfast started the job.',
  reads: [KINDS.volcanoJob, KINDS.run],
  *check(inventory) {
    for (const run of inventory.all(KINDS.run)) {
      const object = inventory.ownerOf(run);
      if (!object || typeOf(object) !== KINDS.volcanoJob) continue;
      const written = mapAt(object, 'metadata', 'annotations') as Record<string, string>;
      if (!written[ANNOTATIONS.adopted]) continue;
      const lacking = Object.keys(marksForPods({ annotations: written }).annotations ?? {}).filter((key) =>
        listAt(run, 'spec', 'roles').some(
          (role) => textAt(role, 'template', 'metadata', 'annotations', key) !== written[key],
        ),
      );
      if (!lacking[0]) continue;
      yield {
        object,
        path: ['metadata', 'annotations', lacking[0]],
        message: `This job's pods and PodGroup do not get its ${someOf(lacking)}, so Volcano's scheduler may preempt them against its wishes.`,
        fix: 'Annotate its pods and its PodGroup yourself, or delete the job and create it again.',
      };
    }
  },
};
