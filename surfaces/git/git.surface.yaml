# git, through the exec adapter. Each session has one repository, whose work tree is the session's workspace.
ahcp_version: "1.0"
badge: partial
software: git
vendor: ahcp
conformance: {}
uncovered_features:
  - {title: "Clone, fetch and push", reason: A program's own connections do not pass the network guard.}
  - {title: Interactive rebase and staging by hunk, reason: They need an editor.}
  - {title: "Bisect, work trees, submodules and notes", reason: They have no command yet.}
out_of_scope:
  - {title: "Hooks, aliases and other settings", reason: They would let a caller run any program.}

x-shared:
  # The repository lies outside the workspace, and no path may name a nested one: whoever writes git's settings runs programs.
  - &git
    kind: exec
    env:
      GIT_DIR: ../home/repository
      GIT_WORK_TREE: .
      GIT_CONFIG_NOSYSTEM: "1"
      GIT_LITERAL_PATHSPECS: "1"
      GIT_EDITOR: "true"
  - &path {type: string, format: workspace-path, not: {pattern: '(?i)(^|/)\.git(/|$)'}, description: A path in the work tree.}
  - &paths {type: array, items: *path, minItems: 1}
  # Given a path outside the work tree in place of a revision, "git diff" would read that file.
  - &revision
    type: string
    pattern: '^[\pL\d_@][\pL\d_./~^@{}+-]*$'
    not: {pattern: '/\.\.'}
    description: A commit, a branch, a tag, or an expression such as HEAD~2.
  - &name {type: string, minLength: 1}
  - &nothing {type: object, additionalProperties: false}
  - &aRevision {<<: *nothing, properties: {revision: *revision}, required: [revision]}
  - &somePaths {<<: *nothing, properties: {paths: *paths}, required: [paths]}
  - &aName {<<: *nothing, properties: {name: *name}, required: [name]}
  - &command
    runtime: shipped
    transport: cli
    errors: [ahcp.command_failed]
    input_schema: *nothing
    output_schema: {type: object, properties: {text: {type: string}}, required: [text]}
  - &reads {side_effects: [], sensitivity: low}
  - &writes {side_effects: [repository], sensitivity: operator}
  - &discards {side_effects: [repository], sensitivity: high}

features:
  - {<<: *writes, feature_id: setup, title: Start a repository, human_path: git init; git config, commands: [git.init, git.identity.set]}
  - {<<: *writes, feature_id: file.write, title: Edit files, human_path: An editor; mkdir, commands: [git.file.write, git.folder.create]}
  - {<<: *reads, feature_id: file.read, title: Read files, human_path: cat; git ls-files, commands: [git.file.read, git.file.list]}
  - {<<: *reads, feature_id: changes, title: See what has changed, human_path: git status; git diff, commands: [git.status, git.diff]}
  - <<: *writes
    feature_id: stage
    title: Stage changes
    human_path: git add; git reset; git mv; git rm
    commands: [git.add, git.unstage, git.move, git.remove]
  - {<<: *writes, feature_id: commit, title: Commit, human_path: git commit, commands: [git.commit]}
  - <<: *reads
    feature_id: history
    title: Read and search the history
    human_path: git log; git show; git blame; git grep
    commands: [git.log, git.show, git.blame, git.grep]
  - {<<: *reads, feature_id: refs, title: List branches and tags, human_path: git branch; git tag,
      commands: [git.branch.list, git.tag.list]}
  - <<: *writes
    feature_id: branch
    title: Make, switch and delete branches
    human_path: git switch; git branch --delete
    commands: [git.branch.create, git.branch.switch, git.branch.delete]
  - <<: *writes
    feature_id: combine
    title: Combine and undo commits
    human_path: git merge; git rebase; git cherry-pick; git revert
    commands: [git.merge, git.rebase, git.cherry_pick, git.revert, git.resume]
  - {<<: *writes, feature_id: tag, title: Tag a commit, human_path: git tag NAME, commands: [git.tag.create]}
  - {<<: *writes, feature_id: stash, title: Put changes aside, human_path: git stash, commands: [git.stash.push, git.stash.pop]}
  - {<<: *discards, feature_id: discard, title: Discard work, human_path: git restore; git reset --hard, commands: [git.restore, git.reset]}
  - {<<: *reads, feature_id: export, title: Export a revision, human_path: git archive, commands: [git.archive]}

commands:
  - {<<: *command, id: git.init, title: Start the session's repository,
      implementation: {<<: *git, argv: [git, init, --quiet, --initial-branch=main]}}
  - <<: *command
    id: git.identity.set
    title: Set the author's name or address
    implementation: {<<: *git, argv: [git, config, --, "user.{field}", "{value}"]}
    input_schema: {<<: *nothing, properties: {field: {enum: [name, email]}, value: *name}, required: [field, value]}
  - <<: *command
    id: git.file.write
    title: Write a text file in the work tree
    implementation: {kind: exec, argv: [sh, -c, 'cat > "$1"', sh, "{path}"], stdin: "{text}"}
    input_schema: {<<: *nothing, properties: {path: *path, text: {type: string}}, required: [path, text]}
  - <<: *command
    id: git.folder.create
    title: Make a folder in the work tree
    implementation: {kind: exec, argv: [mkdir, -p, "{path}"]}
    input_schema: &aPath {<<: *nothing, properties: {path: *path}, required: [path]}
  - {<<: *command, id: git.file.read, title: Read a file of the work tree, implementation: {kind: exec, argv: [cat, "{path}"]},
      input_schema: *aPath}
  - {<<: *command, id: git.file.list, title: List the tracked files, implementation: {<<: *git, argv: [git, ls-files]}}
  - {<<: *command, id: git.status, title: Show the branch and the changed files,
      implementation: {<<: *git, argv: [git, status, --short, --branch]}}
  - <<: *command
    id: git.diff
    title: Show changes as a patch
    implementation: {<<: *git, argv: [git, diff, {when: staged, argv: [--staged]}, "{revision}", --, "{paths}"]}
    input_schema: {<<: *nothing, properties: {staged: {type: boolean}, revision: *revision, paths: *paths}}
  - {<<: *command, id: git.add, title: Stage files, implementation: {<<: *git, argv: [git, add, --, "{paths}"]}, input_schema: *somePaths}
  - {<<: *command, id: git.unstage, title: Unstage files, implementation: {<<: *git, argv: [git, reset, -q, --, "{paths}"]},
      input_schema: *somePaths}
  - <<: *command
    id: git.move
    title: Move or rename a tracked file
    implementation: {<<: *git, argv: [git, mv, --, "{from}", "{to}"]}
    input_schema: {<<: *nothing, properties: {from: *path, to: *path}, required: [from, to]}
  - <<: *command
    id: git.remove
    title: Remove files that are committed
    implementation: {<<: *git, argv: [git, rm, -r, --, "{paths}"]}
    input_schema: *somePaths
  - <<: *command
    id: git.commit
    title: Commit what is staged
    implementation: {<<: *git, argv: [git, commit, {when: amend, argv: [--amend]}, --file=-], stdin: "{message}"}
    input_schema: {<<: *nothing, properties: {message: *name, amend: {type: boolean}}, required: [message]}
  - <<: *command
    id: git.log
    title: List commits, the newest first
    implementation: {<<: *git, argv: [git, log, "--format=%h %as %an: %s", "--max-count={limit}", "{revision}", --, "{paths}"]}
    input_schema: {<<: *nothing, properties: {limit: {type: integer, minimum: 1, default: 50}, revision: *revision, paths: *paths}}
  - <<: *command
    id: git.show
    title: Show a commit and its patch
    implementation: {<<: *git, argv: [git, show, "{revision}", --]}
    input_schema: *aRevision
  - <<: *command
    id: git.blame
    title: Show who last changed each line
    implementation: {<<: *git, argv: [git, blame, --, "{path}"]}
    input_schema: *aPath
  - <<: *command
    id: git.grep
    title: Find text in the tracked files
    description: It fails with the exit code 1 if nothing matches.
    implementation: {<<: *git, argv: [git, grep, --line-number, --fixed-strings, -f, "-"], stdin: "{text}"}
    input_schema: {<<: *nothing, properties: {text: *name}, required: [text]}
  - {<<: *command, id: git.branch.list, title: List the branches, implementation: {<<: *git, argv: [git, branch, --list]}}
  - {<<: *command, id: git.tag.list, title: List the tags, implementation: {<<: *git, argv: [git, tag, --list]}}
  - <<: *command
    id: git.branch.create
    title: Make a branch, and switch to it
    implementation: {<<: *git, argv: [git, switch, "--create={name}", "{revision}"]}
    input_schema: &aNewRef {<<: *nothing, properties: {name: *name, revision: *revision}, required: [name]}
  - {<<: *command, id: git.branch.switch, title: Switch to a branch, implementation: {<<: *git, argv: [git, switch, "{name}"]},
      input_schema: *aName}
  - <<: *command
    id: git.branch.delete
    title: Delete a branch that is merged
    implementation: {<<: *git, argv: [git, branch, --delete, "{name}"]}
    input_schema: *aName
  - {<<: *command, id: git.merge, title: Merge a branch, implementation: {<<: *git, argv: [git, merge, "{revision}"]},
      input_schema: *aRevision}
  - {<<: *command, id: git.rebase, title: Rebase the branch, implementation: {<<: *git, argv: [git, rebase, "{revision}"]},
      input_schema: *aRevision}
  - <<: *command
    id: git.cherry_pick
    title: Apply a commit to this branch
    implementation: {<<: *git, argv: [git, cherry-pick, "{revision}"]}
    input_schema: *aRevision
  - {<<: *command, id: git.revert, title: Undo a commit, implementation: {<<: *git, argv: [git, revert, "{revision}"]},
      input_schema: *aRevision}
  - <<: *command
    id: git.resume
    title: Continue or abort what stopped at a conflict
    implementation: {<<: *git, argv: [git, "{operation}", "--{action}"]}
    input_schema:
      <<: *nothing
      properties: {operation: {enum: [merge, rebase, cherry-pick, revert]}, action: {enum: [continue, abort]}}
      required: [operation, action]
  - <<: *command
    id: git.tag.create
    title: Tag a commit
    implementation: {<<: *git, argv: [git, tag, "{name}", "{revision}"]}
    input_schema: *aNewRef
  - {<<: *command, id: git.stash.push, title: Put the changes aside, implementation: {<<: *git, argv: [git, stash, push]}}
  - {<<: *command, id: git.stash.pop, title: Take the changes back, implementation: {<<: *git, argv: [git, stash, pop]}}
  - <<: *command
    id: git.restore
    title: Discard the unstaged changes of files
    implementation: {<<: *git, argv: [git, restore, --, "{paths}"]}
    input_schema: *somePaths
  - <<: *command
    id: git.reset
    title: Move the branch to a commit, and discard all changes
    implementation: {<<: *git, argv: [git, reset, --hard, "{revision}", --]}
    input_schema: *aRevision
  - <<: *command
    id: git.archive
    title: Export a revision as a ZIP file
    implementation: {<<: *git, argv: [git, archive, "--output={file}", "{revision}"], outputs: {file: export.zip}}
    input_schema: *aRevision
    output_schema: {type: object, properties: {file: {type: object}}, required: [file]}

# The tasks share one repository, and run in order.
parity_tasks:
  - task_id: first-commit
    title: Start a repository, and commit a file
    features: [setup, file.write, file.read, changes, stage, commit, history]
    steps:
      - {command: git.init}
      - {command: git.identity.set, args: {field: name, value: Example Agent}}
      - {command: git.identity.set, args: {field: email, value: agent@example.test}}
      - {command: git.folder.create, args: {path: docs}}
      - {command: git.file.write, args: {path: docs/plan.txt, text: "one\n"}}
      - {command: git.file.write, args: {path: docs/.git/config, text: ""}, expect_code: ahcp.invalid_argument}
      - {command: git.add, args: {paths: [docs]}}
      - {command: git.diff, args: {staged: true}, expect: output.text.contains('+one')}
      - {command: git.unstage, args: {paths: [docs]}}
      - {command: git.status, expect: "output.text.contains('?? docs/')"}
      - {command: git.add, args: {paths: [docs]}}
      - {command: git.commit, args: {message: "--amend is only text"}}
      - {command: git.move, args: {from: docs/plan.txt, to: plan.txt}}
      - {command: git.commit, args: {message: Move the plan}}
      - {command: git.file.list, expect: output.text == 'plan.txt\n'}
      - {command: git.log, expect: "output.text.endsWith('Example Agent: --amend is only text\\n')"}
      - {command: git.show, args: {revision: HEAD}, expect: output.text.contains('rename to plan.txt')}
      - {command: git.blame, args: {path: plan.txt}, expect: output.text.contains('Example Agent')}
      - {command: git.grep, args: {text: one}, expect: "output.text == 'plan.txt:1:one\\n'"}
  - task_id: conflict
    title: Merge a branch through a conflict, and tag the result
    features: [branch, refs, combine, tag]
    steps:
      - {command: git.branch.create, args: {name: idea}}
      - {command: git.file.write, args: {path: plan.txt, text: "two\n"}}
      - &stage {command: git.add, args: {paths: [.]}}
      - {command: git.commit, args: {message: Two}}
      - {command: git.branch.switch, args: {name: main}}
      - {command: git.file.write, args: {path: plan.txt, text: "three\n"}}
      - *stage
      - {command: git.commit, args: {message: Three}}
      - {command: git.merge, args: {revision: idea}, expect_code: ahcp.command_failed}
      - {command: git.file.read, args: {path: plan.txt}, expect: output.text.contains('<<<<<<<')}
      - {command: git.file.write, args: {path: plan.txt, text: "both\n"}}
      - *stage
      - {command: git.resume, args: {operation: merge, action: continue}}
      - {command: git.branch.delete, args: {name: idea}}
      - {command: git.branch.list, expect: output.text == '* main\n'}
      - {command: git.tag.create, args: {name: v1}}
      - {command: git.tag.list, expect: output.text == 'v1\n'}
  - task_id: replay
    title: Remove a file, undo that, and replay commits on another branch
    features: [stage, combine]
    steps:
      - {command: git.remove, args: {paths: [plan.txt]}}
      - {command: git.commit, args: {message: Drop the plan}}
      - {command: git.revert, args: {revision: HEAD}}
      - {command: git.branch.create, args: {name: replay, revision: v1}}
      - {command: git.cherry_pick, args: {revision: main~1}}
      - {command: git.file.list, expect: output.text == ''}
      - {command: git.rebase, args: {revision: main}}
      - {command: git.file.list, expect: output.text == 'plan.txt\n'}
  - task_id: set-aside-and-discard
    title: Put a change aside, take it back, discard it, and export the tag
    features: [stash, discard, export]
    steps:
      - {command: git.file.write, args: {path: plan.txt, text: "draft\n"}}
      - {command: git.stash.push}
      - &unchanged {command: git.file.read, args: {path: plan.txt}, expect: output.text == 'both\n'}
      - {command: git.stash.pop}
      - {command: git.file.read, args: {path: plan.txt}, expect: output.text == 'draft\n'}
      - {command: git.restore, args: {paths: [plan.txt]}}
      - *unchanged
      - {command: git.reset, args: {revision: v1}}
      - {command: git.log, args: {limit: 1}, expect: output.text.contains('Merge branch')}
      - {command: git.archive, args: {revision: v1}, expect: "output.file.name == 'export.zip' && output.file.data.startsWith('UEsD')"}
