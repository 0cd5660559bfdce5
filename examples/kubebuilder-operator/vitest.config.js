import { kubeling } from 'kubeling/vitest/plugin';
import { defineConfig } from 'vitest/config';

const config = process.env.OPERATOR === 'image' ? 'cluster.image.yaml' : 'cluster.yaml';

export default defineConfig({
  plugins: [kubeling({ config })],
});
