import type { ImageSource } from '../../library/cluster.ts';
import { defineCommandGroup } from '../command.ts';
import { defineStringOption, nameOption } from '../options.ts';
import { withProgress } from '../progress.ts';
import { withCluster } from '../with-cluster.ts';

const loadSources = (argv: { name?: string }, sources: ImageSource[]): Promise<void> =>
  withCluster(argv, async (cluster) => {
    for (const source of sources) {
      for (const { image, isNew } of await withProgress('Loading', () => cluster.loadImage(source))) {
        console.log(isNew ? `Loaded ${image}.` : `Skipped ${image}, which every node has.`);
        if (image.endsWith(':latest'))
          console.error('A pod pulls the tag `latest` anyway, unless it sets imagePullPolicy: IfNotPresent.');
      }
    }
  });

export const loadCommand = defineCommandGroup('load', 'Load images into real nodes', (yargs) =>
  yargs
    .example('$0 load image app:dev', 'Load an image that `docker build` made')
    .command(
      'image <images..>',
      "Load images of the cluster's engine",
      (yargs) =>
        yargs
          .options(nameOption)
          .positional('images', { type: 'string', array: true, demandOption: true, describe: 'As NAME:TAG' })
          .example('$0 load image app:dev db:dev', 'Load two images'),
      (argv) => loadSources(argv, argv.images),
    )
    .command(
      'archive <file>',
      'Load the images in a file from `docker save`',
      (yargs) =>
        yargs
          .options(nameOption)
          .positional('file', { type: 'string', demandOption: true, describe: 'A tar file' })
          .example('$0 load archive app.tar', 'Load every image in it'),
      (argv) => loadSources(argv, [{ archive: argv.file }]),
    )
    .command(
      'binary <file>',
      'Wrap one executable as an image, and load that',
      (yargs) =>
        yargs
          .options({ ...nameOption, image: { ...defineStringOption('The name of the image'), demandOption: true } })
          .positional('file', { type: 'string', demandOption: true, describe: 'A Linux executable' })
          .example('$0 load binary bin/manager --image controller:dev', 'Its entry point is /manager'),
      (argv) => loadSources(argv, [{ binary: argv.file, image: argv.image }]),
    ),
);
