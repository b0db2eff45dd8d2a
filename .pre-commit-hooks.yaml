# A change to any of these files can break another, so each hook looks at the whole project.
- id: troth-lint
  name: troth lint
  description: Faults in contracts and, with a troth.toml, the project's structure and generated files.
  entry: troth lint
  language: python
  files: '(\.(ya?ml|sql|py|csv|odcs\.json)|(^|/)troth\.toml)$'
  pass_filenames: false

- id: troth-dbt-sync
  name: troth dbt sync
  description: Write the contracts' tests and settings into the dbt project.
  entry: troth dbt sync
  language: python
  files: '(\.(ya?ml|sql|odcs\.json)|(^|/)troth\.toml)$'
  pass_filenames: false

- id: troth-breaking
  name: troth breaking
  description: Refuse a breaking change that no major version or waiver covers.
  entry: troth breaking
  args: [--base, HEAD]
  language: python
  pass_filenames: false
  always_run: true  # or a commit that only deletes a contract would pass
