// The script of a pod: its behavior according to its annotations and the rules that match it.

import { listImageAliases } from '../kube/image-reference.ts';
import { EVICT_AFTER_ANNOTATION, MIN_RESTART_DELAY_MS, OUTCOMES, type StoredRule } from '../support/simulation.ts';
import { formatSuggestion } from '../support/suggest.ts';
import { DURATION_PATTERN, MIB, parseDuration, parseQuantity, QUANTITY_PATTERN } from '../support/units.ts';
import { type Container, listContainers, type Pod } from './objects.ts';

export type Script = Omit<StoredRule, 'namespace' | 'labels' | 'image'>;

export interface Rule {
  matchesPod(pod: Pod): boolean;
  matchesImage?(image: string): boolean;
  script: Script;
}

export function compileRule({ namespace, labels = {}, image, ...script }: StoredRule): Rule {
  const requiredLabels = Object.entries(labels);
  return {
    matchesPod: ({ metadata }) =>
      (!namespace || metadata.namespace === namespace) &&
      requiredLabels.every(([label, value]) => metadata.labels?.[label] === value),
    matchesImage: image === undefined ? undefined : createImageMatcher(image),
    script,
  };
}

/** Not a regular expression, which could backtrack exponentially on a pattern with many `*`. */
function createImageMatcher(pattern: string): (image: string) => boolean {
  const [head = '', ...parts] = pattern.split('*');
  const tail = parts.pop();
  const matches = (text: string) => {
    if (tail === undefined) return text === head;
    let offset = head.length;
    for (const part of parts) {
      const found = text.indexOf(part, offset);
      if (found < 0) return false;
      offset = found + part.length;
    }
    return text.startsWith(head) && text.endsWith(tail) && offset <= text.length - tail.length;
  };
  // Cached, because pods share few images and each sync repeats the lookup.
  let last = { image: '', isMatch: false };
  return (image) => {
    if (image !== last.image) last = { image, isMatch: matches(image) || listImageAliases(image).some(matches) };
    return last.isMatch;
  };
}

interface Annotation {
  field: keyof Script;
  /** Returns undefined for an invalid value. */
  parse(text: string): string | number | boolean | undefined;
  expected: string;
}

const defineDuration = (field: keyof Script, minimumMs = 0): Annotation => ({
  field,
  parse: (text) => (DURATION_PATTERN.test(text) && parseDuration(text) >= minimumMs ? parseDuration(text) : undefined),
  expected: `a duration such as 500ms, 30s or 2m${minimumMs ? `, and at least ${minimumMs}ms` : ''}`,
});

const defineQuantity = (field: keyof Script): Annotation => ({
  field,
  parse: (text) => (QUANTITY_PATTERN.test(text) && Number.isFinite(parseQuantity(text)) ? text : undefined),
  expected: 'a quantity such as 2, 500m or 4Gi',
});

const ANNOTATIONS: Record<string, Annotation> = {
  'kubeling/outcome': {
    field: 'outcome',
    parse: (text) => OUTCOMES.find((outcome) => outcome === text),
    expected: `one of ${OUTCOMES.join(', ')}`,
  },
  'kubeling/start-delay': defineDuration('startDelay'),
  'kubeling/run-time': defineDuration('runTime'),
  'kubeling/restart-delay': defineDuration('restartDelay', MIN_RESTART_DELAY_MS),
  'kubeling/stop-delay': defineDuration('stopDelay'),
  'kubeling/exit-code': {
    field: 'exitCode',
    parse: (text) => (/^\d+$/.test(text) && Number(text) <= 255 ? Number(text) : undefined),
    expected: 'an integer from 0 to 255',
  },
  'kubeling/logs': { field: 'logs', parse: (text) => text, expected: 'text' },
  'kubeling/cpu': defineQuantity('cpu'),
  'kubeling/memory': defineQuantity('memory'),
  'kubeling/webhooks': {
    field: 'webhooks',
    parse: (text) => (text === 'allow' || text === 'refuse' ? text : undefined),
    expected: 'allow or refuse',
  },
  'kubeling/kubelet-checks': {
    field: 'kubeletChecks',
    parse: (text) => (text === 'true' || text === 'false' ? text === 'true' : undefined),
    expected: 'true or false',
  },
};

/** Field by field, later rules override earlier ones, and annotations override all rules. */
export class PodScript {
  /** A sentence for each invalid annotation. */
  readonly errors: string[] = [];
  /** For the fields that apply to the whole pod: its delays, usage and checks. */
  readonly podScript: Script;
  readonly matchingRules: Rule[];
  readonly #pod: Pod;
  readonly #annotated: Script = {};

  constructor(pod: Pod, rules: Rule[]) {
    const annotations = pod.metadata.annotations ?? {};
    for (const name in annotations)
      if (name.startsWith('kubeling/')) this.#parseAnnotation(name, annotations[name] as string);
    const hasImage = ({ matchesImage }: Rule) =>
      !matchesImage || listContainers(pod).some(({ image }) => matchesImage(image));
    this.#pod = pod;
    this.matchingRules = rules.filter((rule) => rule.matchesPod(pod) && hasImage(rule));
    this.podScript = mergeScripts(this.matchingRules, this.#annotated);
  }

  get hasKubeletChecks(): boolean {
    return this.podScript.kubeletChecks !== false;
  }

  getContainerScript(container: Container): Script {
    const rules = this.#listContainerRules(container);
    if (!this.#pod.spec.containers.includes(container)) return mergeScripts(rules);
    return rules.length === this.matchingRules.length ? this.podScript : mergeScripts(rules, this.#annotated);
  }

  /** Unlike the other fields, `creates` accumulates over the rules. */
  listCreatedObjects(container: Container): object[] {
    return this.#listContainerRules(container).flatMap(({ script }) => script.creates ?? []);
  }

  /** In cores and bytes. */
  getUsage(): { cpu: number; memory: number } {
    const { cpu, memory } = this.podScript;
    return { cpu: cpu ? parseQuantity(cpu) : 0.001, memory: memory ? parseQuantity(memory) : MIB };
  }

  /** Only a rule with an image applies to an init container, a sidecar or an ephemeral container. */
  #listContainerRules(container: Container): Rule[] {
    const isMain = this.#pod.spec.containers.includes(container);
    return this.matchingRules.filter(({ matchesImage }) => matchesImage?.(container.image) ?? isMain);
  }

  #parseAnnotation(name: string, text: string): void {
    const annotation = ANNOTATIONS[name];
    const value = annotation?.parse(text);
    if (annotation && value !== undefined) Object.assign(this.#annotated, { [annotation.field]: value });
    else if (annotation) {
      this.errors.push(
        `The annotation ${name} must be ${annotation.expected}, not ${JSON.stringify(text.slice(0, 80))}.`,
      );
    } else if (name !== EVICT_AFTER_ANNOTATION) {
      this.errors.push(`The annotation ${name} is unknown. ${formatSuggestion(name, Object.keys(ANNOTATIONS))}`);
    }
  }
}

const mergeScripts = (rules: Rule[], overrides?: Script): Script =>
  Object.assign({}, ...rules.map(({ script }) => script), overrides);
