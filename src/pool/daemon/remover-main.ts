// The program that a pool daemon runs to delete its cluster.
import { deleteCluster } from '../../provision/delete.ts';

await deleteCluster(process.argv[2] as string);
