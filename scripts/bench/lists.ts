import { configMap, pod } from '../../test/support/objects.ts';
import { withCluster } from './jobs.ts';
import { computeMedian, measureMs, printFigure, printHeading } from './measure.ts';

const WRITE_COUNT = 40;

/** Lists after a write to another resource, which leaves the listed resource's watch cache behind etcd. */
export async function measureLists(): Promise<void> {
  const samples: Record<string, number[]> = { 'cluster.list()': [], 'cluster.waitFor() of a met condition': [] };
  await withCluster({}, async (cluster) => {
    await cluster.apply(pod('listed'));
    const calls = [() => cluster.list('pods'), () => cluster.waitFor('pod/listed')];
    for (const [callIndex, times] of Object.values(samples).entries()) {
      for (let index = 0; index < WRITE_COUNT; index++) {
        await cluster.apply(configMap('written', { index: `${callIndex} ${index}` }));
        times.push(await measureMs(calls[callIndex]));
      }
    }
  });
  printHeading('Reads in a loop of writes');
  for (const [title, times] of Object.entries(samples)) printFigure(title, computeMedian(times), 'ms', { atMost: 10 });
}
