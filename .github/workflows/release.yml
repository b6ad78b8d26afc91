name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          # The oldest runner sets the oldest glibc that the binary runs on.
          - {runner: ubuntu-22.04, platform: linux-x86_64}
          - {runner: ubuntu-22.04-arm, platform: linux-aarch64}
          - {runner: macos-latest, platform: macos-aarch64}
          - {runner: windows-latest, platform: windows-x86_64}
    runs-on: ${{ matrix.runner }}
    defaults:
      run: {shell: bash}
    env:
      PLATFORM: ${{ matrix.platform }}
      CARGO_PROFILE_RELEASE_LTO: thin
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - run: cargo build --release --locked
      - run: target/release/flotilla tools
      - name: Pack
        run: |
          binary=flotilla
          [[ $PLATFORM == windows-* ]] && binary=flotilla.exe
          tar -czf "flotilla-$GITHUB_REF_NAME-$PLATFORM.tar.gz" -C target/release "$binary"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: flotilla-*.tar.gz

  publish:
    needs: binaries
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Name the image and the version
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Build and push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --file deploy/Dockerfile --tag "$IMAGE:$VERSION" .
          docker push "$IMAGE:$VERSION"
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Package the chart
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/helm/flotilla/values.yaml
          helm package deploy/helm/flotilla --version "$VERSION" --app-version "$VERSION" --destination dist
      - name: Publish
        working-directory: dist
        run: |
          sha256sum flotilla-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes ./*
