// A Flamenco job type that traces each frame as a task, and then finishes the frames in chunks.
// Save it as scripts/quell.js beside Flamenco Manager.

const JOB_TYPE = {
  label: "Render with Quell",
  description: "Trace each frame once, then denoise and composite the frames in chunks",
  settings: [
    {
      key: "frames",
      type: "string",
      required: true,
      eval: "f'{C.scene.frame_start}-{C.scene.frame_end}'",
      evalInfo: { showLinkButton: true, description: "The scene's frame range" },
      description: "The frames to render, such as 1-240",
    },
    {
      key: "step",
      type: "int32",
      default: 1,
      propargs: { min: 1 },
      eval: "C.scene.frame_step",
      evalInfo: { showLinkButton: true, description: "The scene's frame step" },
      description: "The step between frames, counted from the first",
    },
    {
      key: "output",
      type: "string",
      subtype: "file_path",
      required: true,
      description: "An absolute path that all workers see, such as /shots/a/####",
    },
    {
      key: "chunk_size",
      type: "int32",
      default: 20,
      propargs: { min: 1 },
      description: "The most frames that a task finishes",
    },
    {
      key: "retake",
      type: "bool",
      default: false,
      description: "Trace these frames again after an edit, and keep the shot's other frames",
    },
    {
      key: "blender",
      type: "string",
      default: "{blender}",
      description: "The Blender executable on the workers",
    },
    { key: "blendfile", type: "string", required: true, visible: "web" },
  ],
};

// Without Quell, Blender would write noisy frames and report success.
const CHECK = "import bpy; assert hasattr(bpy.types.Scene, 'quell'), 'Quell is not enabled'";

function compileJob(job) {
  const settings = job.settings;
  const step = settings.step || 1;
  if (!settings.output || settings.output.startsWith("//")) {
    throw "Give an absolute output path: // would be the folder of Flamenco's copy of the file.";
  }
  // Flamenco's ranges have no step, so the frames are listed one by one.
  const frames = frameChunker(settings.frames, 1)
    .filter((frame, _, all) => (frame - all[0]) % step === 0)
    .join(",");

  const addStage = (stage, chunkSize, dependencies) =>
    frameChunker(frames, chunkSize).map((chunk) => {
      const task = author.Task(`${stage}-${chunk}`, "blender");
      const command = author.Command("blender-render", {
        exe: settings.blender || "{blender}",
        exeArgs: "{blenderArgs}",
        argsBefore: [],
        blendfile: settings.blendfile,
        args: [
          "--python-exit-code", "1",
          "--python-expr", `${CHECK}; import os; os.environ['QUELL_STAGE'] = '${stage}'`,
          "-o", settings.output,
          "-j", String(step),
          "-f", chunk.replace(/-/g, ".."),
        ],
      });
      task.addCommand(command);
      dependencies.forEach((each) => task.addDependency(each));
      job.addTask(task);
      return task;
    });

  const tracing = addStage(settings.retake ? "retake" : "trace", 1, []);
  addStage("finish", settings.chunk_size || 20, tracing);
}
