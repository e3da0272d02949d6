# IMAGE names the image's repository. See docs/releases.md.
version: 2
project_name: segpurge

builds:
  - &program
    id: segpurge
    binary: segpurge
    main: ./cmd/segpurge
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/segpurge/segpurge/cmd/internal/wiring.version={{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *program, id: scheduler, binary: scheduler, main: ./cmd/scheduler}
  - {<<: *program, id: minion, binary: minion, main: ./cmd/minion}

archives:
  - formats: [tar.gz]
    name_template: "segpurge_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README*, CHANGELOG*, docs, deploy/helm]

checksum:
  name_template: checksums.txt

dockers:
  - &image
    goarch: amd64
    use: buildx
    dockerfile: deploy/release.Dockerfile
    image_templates: [&amd64 '{{ envOrDefault "IMAGE" "segpurge" }}:{{ .Version }}-amd64']
    build_flag_templates: [--platform=linux/amd64, &version "--label=org.opencontainers.image.version={{ .Version }}"]
  - <<: *image
    goarch: arm64
    image_templates: [&arm64 '{{ envOrDefault "IMAGE" "segpurge" }}:{{ .Version }}-arm64']
    build_flag_templates: [--platform=linux/arm64, *version]

docker_manifests:
  - name_template: '{{ envOrDefault "IMAGE" "segpurge" }}:{{ .Version }}'
    image_templates: [*amd64, *arm64]

# CHANGELOG.md is written by hand.
changelog:
  disable: true

release:
  github: {owner: segpurge, name: segpurge}
  draft: true
