import { resolve } from 'node:path';
import envPaths from 'env-paths';

const getDefaultPaths = () => envPaths('kubeling', { suffix: '' });

export const getHomeDirectory = (): string => resolve(process.env.KUBELING_HOME || getDefaultPaths().data);

export const getCacheDirectory = (): string => resolve(process.env.KUBELING_CACHE || getDefaultPaths().cache);
