// Compiles a job as Flamenco Manager would, and prints its tasks as JSON.
// The arguments are a job type's script and the job's settings as JSON.
const fs = require("fs");
const vm = require("vm");

function frameChunker(range, size) {
  const frames = range.split(",").flatMap((part) => {
    if (!/^\s*\d+(-\d+)?\s*$/.test(part)) throw `invalid range "${range}"`;
    const [first, last = first] = part.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  const chunks = [];
  while (frames.length) {
    const runs = [];
    for (const frame of frames.splice(0, size)) {
      if (runs.at(-1)?.at(-1) === frame - 1) runs.at(-1).push(frame);
      else runs.push([frame]);
    }
    chunks.push(runs.map((run) => (run.length > 2 ? `${run[0]}-${run.at(-1)}` : run)).join(","));
  }
  return chunks;
}

const author = {
  Command: (name, parameters) => ({ name, parameters }),
  Task: (name, type) => ({
    name,
    type,
    commands: [],
    dependencies: [],
    addCommand(command) {
      this.commands.push(command);
    },
    addDependency(task) {
      this.dependencies.push(task.name);
    },
  }),
};

const [script, settings] = process.argv.slice(2);
const tasks = [];
// Flamenco copies a task when it is added, so later changes to it are lost.
const addTask = (task) => tasks.push(JSON.parse(JSON.stringify(task)));
const job = { settings: JSON.parse(settings), addTask };
const source = `${fs.readFileSync(script, "utf8")}\ncompileJob(job); JOB_TYPE`;
const type = vm.runInNewContext(source, { author, frameChunker, job });
console.log(JSON.stringify({ type, tasks }));
