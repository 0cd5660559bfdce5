import type { Argv, CommandModule } from 'yargs';

/** Infers the handler's argument type from the flags that the builder declares. */
export const defineCommand = <Flags>(module: CommandModule<object, Flags>): CommandModule<object, Flags> => module;

/** A command that has only subcommands, such as `get`. */
export const defineCommandGroup = (name: string, describe: string, nouns: (yargs: Argv) => Argv): CommandModule => ({
  command: name,
  describe,
  builder: (yargs) => nouns(yargs).demandCommand(1, `Say what to ${name}.`),
  handler: () => {},
});
