/** The build target and the tag of the Node.js image. They must match: containers run the bundled programs. */
export const NODE_MAJOR_VERSION = 26;

export const NODE_IMAGE_TAG: string = `${NODE_MAJOR_VERSION}-slim`;
