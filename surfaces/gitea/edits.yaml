# Edits to the package that `ahcp surface import openapi` writes from Gitea's Swagger file. See README.md for how they are applied.
vendor: ahcp
connection:
  headers: {Authorization: "token {env:GITEA_TOKEN}"}

commands:
  - {id: gitea.repo_search, core: true}
  - {id: gitea.repo_get, core: true}
  - {id: gitea.repo_get_contents, core: true}
  - {id: gitea.issue_list_issues, core: true}
  - {id: gitea.issue_get_issue, core: true}
  - {id: gitea.issue_create_issue, core: true}
  - {id: gitea.issue_create_comment, core: true}

features:
  - {feature_id: create_current_user_repo, human_path: "+ → New Repository"}
  - {feature_id: repo_delete, human_path: "Repository → Settings → Delete This Repository"}
  - {feature_id: repo_create_file, human_path: "Repository → Add File → New File"}
  - {feature_id: issue_create_issue, human_path: "Repository → Issues → New Issue"}
  - {feature_id: issue_create_comment, human_path: "Issue → Comment"}
  - {feature_id: repo_create_pull_request, human_path: "Repository → Pull Requests → New Pull Request"}
  - {feature_id: repo_create_release, human_path: "Repository → Releases → New Release"}
  - {feature_id: org_create, human_path: "+ → New Organization"}
  # These grant access or run code, which their HTTP method does not show.
  - {feature_id: admin_create_user, sensitivity: high}
  - {feature_id: admin_edit_user, sensitivity: high}
  - {feature_id: admin_create_public_key, sensitivity: high}
  - {feature_id: admin_create_hook, sensitivity: high}
  - {feature_id: admin_edit_hook, sensitivity: high}
  - {feature_id: user_create_token, sensitivity: high}
  - {feature_id: user_current_post_key, sensitivity: high}
  - {feature_id: repo_create_key, sensitivity: high}
  - {feature_id: repo_add_collaborator, sensitivity: high}
  - {feature_id: repo_edit_git_hook, sensitivity: high}
  - {feature_id: repo_create_hook, sensitivity: high}
  - {feature_id: repo_transfer, sensitivity: high}
  - {feature_id: repo_migrate, sensitivity: high}

parity_tasks:
  - task_id: files
    title: Make a repository, write a file and read it back
    features: [user_get_current, create_current_user_repo, repo_get, repo_search, repo_create_file, repo_get_contents,
      repo_get_raw_file, repo_get_archive, repo_delete]
    steps:
      - {command: gitea.user_get_current, save_as: me}
      - {command: gitea.create_current_user_repo, args: {body: {name: ahcp-files, auto_init: true, default_branch: main}}, save_as: repo}
      - command: gitea.repo_get
        args: &repo {owner: "${steps.repo.body.owner.login}", repo: "${steps.repo.body.name}"}
        expect: "output.body.owner.id == steps.me.body.id"
      - {command: gitea.repo_search, args: {q: ahcp-files}, expect: "output.body.data.size() == 1"}
      - {command: gitea.repo_create_file, args: {<<: *repo, filepath: docs/a plan.txt, body: {content: "aGVsbG8="}}}
      - {command: gitea.repo_get_contents, args: {<<: *repo, filepath: docs/a plan.txt}, expect: "output.body.content == 'aGVsbG8='"}
      - {command: gitea.repo_get_raw_file, args: {<<: *repo, filepath: docs/a plan.txt}, expect: "output.text == 'hello'"}
      - {command: gitea.repo_get_archive, args: {<<: *repo, archive: main.zip}, expect: "output.file.data.startsWith('UEsD')"}
      - {command: gitea.repo_delete, args: *repo, expect: "output.status == 204"}
      - {command: gitea.repo_get, args: *repo, expect_code: ahcp.not_found}
  - task_id: issues
    title: Open an issue, label it, comment, attach a file and close it
    features: [create_current_user_repo, issue_create_label, issue_create_issue, issue_add_label, issue_create_comment,
      issue_get_comments, issue_create_issue_attachment, issue_edit_issue, issue_list_issues, issue_get_issue, repo_delete]
    steps:
      - {command: gitea.create_current_user_repo, args: {body: {name: ahcp-issues, auto_init: true, default_branch: main}}, save_as: repo}
      - {command: gitea.issue_create_label, args: {<<: *repo, body: {name: bug, color: "#ff0000"}}, save_as: label}
      - {command: gitea.issue_create_issue, args: {<<: *repo, body: {title: It rattles}}, save_as: issue}
      - command: gitea.issue_add_label
        args: {<<: *repo, index: "${steps.issue.body.number}", body: {labels: ["${steps.label.body.id}"]}}
      - {command: gitea.issue_create_comment, args: {<<: *repo, index: "${steps.issue.body.number}", body: {body: Only uphill.}}}
      - command: gitea.issue_get_comments
        args: {<<: *repo, index: "${steps.issue.body.number}"}
        expect: "output.body[0].body == 'Only uphill.'"
      - command: gitea.issue_create_issue_attachment
        args: {<<: *repo, index: "${steps.issue.body.number}", attachment: {name: log.txt, data: "aGVsbG8="}}
      - {command: gitea.issue_edit_issue, args: {<<: *repo, index: "${steps.issue.body.number}", body: {state: closed}}}
      - {command: gitea.issue_list_issues, args: {<<: *repo, state: open}, expect: "output.body.size() == 0"}
      - command: gitea.issue_get_issue
        args: {<<: *repo, index: "${steps.issue.body.number}"}
        expect: "output.body.labels[0].name == 'bug' && output.body.assets[0].size == 5"
      - {command: gitea.repo_delete, args: *repo, expect: "output.status == 204"}
      - {command: gitea.repo_get, args: *repo, expect_code: ahcp.not_found}
  - task_id: review
    title: Propose a change on a branch, and release the main one
    features: [create_current_user_repo, repo_create_branch, repo_create_file, repo_create_pull_request, repo_get_pull_request,
      repo_download_pull_diff_or_patch, repo_create_release, repo_get_latest_release, repo_delete]
    steps:
      - {command: gitea.create_current_user_repo, args: {body: {name: ahcp-review, auto_init: true, default_branch: main}}, save_as: repo}
      - {command: gitea.repo_create_branch, args: {<<: *repo, body: {new_branch_name: idea}}}
      - {command: gitea.repo_create_file, args: {<<: *repo, filepath: idea.txt, body: {content: "aGVsbG8=", branch: idea}}}
      - {command: gitea.repo_create_pull_request, args: {<<: *repo, body: {title: An idea, head: idea, base: main}}, save_as: issue}
      - command: gitea.repo_get_pull_request
        args: {<<: *repo, index: "${steps.issue.body.number}"}
        expect: "output.body.head.ref == 'idea'"
      - command: gitea.repo_download_pull_diff_or_patch
        args: {<<: *repo, index: "${steps.issue.body.number}", diffType: diff}
        expect: "output.text.contains('+hello')"
      - {command: gitea.repo_create_release, args: {<<: *repo, body: {tag_name: v1, name: First, target_commitish: main}}}
      - {command: gitea.repo_get_latest_release, args: *repo, expect: "output.body.tag_name == 'v1'"}
      - {command: gitea.repo_delete, args: *repo, expect: "output.status == 204"}
      - {command: gitea.repo_get, args: *repo, expect_code: ahcp.not_found}
  - task_id: organisation
    title: Make an organisation and delete it
    features: [org_create, org_get, org_delete]
    steps:
      - {command: gitea.org_create, args: {body: {username: ahcp-guild}}}
      - {command: gitea.org_get, args: {org: ahcp-guild}, expect: "output.body.username == 'ahcp-guild'"}
      - {command: gitea.org_delete, args: {org: ahcp-guild}}
      - {command: gitea.org_get, args: {org: ahcp-guild}, expect_code: ahcp.not_found}
