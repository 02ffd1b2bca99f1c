# An Open Job Description template that traces each frame as a task, and then finishes the frames
# in chunks. Its folder is a job bundle for AWS Deadline Cloud.
specificationVersion: jobtemplate-2023-09
extensions: [TASK_CHUNKING]
name: Render with Quell

parameterDefinitions:
  - name: Blend
    type: PATH
    objectType: FILE
    dataFlow: IN
    description: The .blend file.
  - name: First
    type: INT
    minValue: 0
    description: The first frame.
  - name: Last
    type: INT
    minValue: 0
    description: The last frame.
  - name: Step
    type: INT
    minValue: 1
    default: 1
    description: The step between frames.
  - name: OutputFolder
    type: PATH
    objectType: DIRECTORY
    dataFlow: OUT
    description: Gets the frames, and the trace files if the scene's Traces is empty.
  - name: OutputName
    type: STRING
    default: "frame_####"
    description: The name of a frame, with number signs for its number.
  - name: Chunk
    type: INT
    minValue: 1
    maxValue: 150 # Deadline Cloud allows no more.
    default: 20
    description: The most frames that a task finishes.
  - name: Stage
    type: STRING
    allowedValues: [trace, retake]
    default: trace
    description: A retake traces these frames again after an edit, and keeps the shot's others.
  - name: Blender
    type: STRING
    default: blender
    description: The Blender executable on the workers.

jobEnvironments:
  - name: Quell
    description: Fails on a worker without Quell, where Blender would write noisy frames.
    script:
      actions:
        onEnter:
          command: "{{Param.Blender}}"
          args:
            - -b
            - --python-exit-code
            - "1"
            - --python-expr
            - import bpy; assert hasattr(bpy.types.Scene, 'quell'), 'Quell is not enabled'

steps:
  - name: Trace
    stepEnvironments:
      - name: Stage
        variables: { QUELL_STAGE: "{{Param.Stage}}" }
    parameterSpace:
      taskParameterDefinitions:
        - name: Frame
          type: INT
          range: "{{Param.First}}-{{Param.Last}}:{{Param.Step}}"
    script:
      actions:
        onRun:
          command: "{{Param.Blender}}"
          args:
            - -b
            - "{{Param.Blend}}"
            - -o
            - "{{Param.OutputFolder}}/{{Param.OutputName}}"
            - -j
            - "{{Param.Step}}"
            - -f
            - "{{Task.Param.Frame}}"

  - name: Finish
    dependencies:
      - dependsOn: Trace
    hostRequirements:
      attributes: # The script below needs Bash.
        - name: attr.worker.os.family
          anyOf: [linux, macos]
    stepEnvironments:
      - name: Stage
        variables: { QUELL_STAGE: finish }
    parameterSpace:
      taskParameterDefinitions:
        - name: Frames
          type: CHUNK[INT]
          range: "{{Param.First}}-{{Param.Last}}:{{Param.Step}}"
          chunks:
            defaultTaskCount: "{{Param.Chunk}}"
            rangeConstraint: NONCONTIGUOUS
    script:
      actions:
        onRun:
          # Parameters are passed to the script as arguments, so the shell does not parse them.
          command: bash
          args:
            - "{{Task.File.Finish}}"
            - "{{Task.Param.Frames}}"
            - "{{Param.Blender}}"
            - -b
            - "{{Param.Blend}}"
            - -o
            - "{{Param.OutputFolder}}/{{Param.OutputName}}"
            - -j
            - "{{Param.Step}}"
      embeddedFiles:
        - name: Finish
          type: TEXT
          data: |
            # Runs a command with -f and the frames of a chunk such as 1-5:2,9 listed one by one.
            set -eu
            frames=
            for span in ${1//,/ }; do
                IFS=:- read -r first last step <<<"$span"
                for ((n = first; n <= ${last:-$first}; n += ${step:-1})); do
                    frames+=,$n
                done
            done
            shift
            exec "$@" -f "${frames#,}"
