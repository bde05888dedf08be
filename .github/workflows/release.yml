# Builds every package. A tag such as v0.3.0 also puts them in a draft release.
name: Release

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  dist:
    name: make dist
    runs-on: ubuntu-24.04
    # The package lists are Debian's. Its own Python is 3.11, and the image adds 3.12.
    container: python:3.12-bookworm
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - name: Read the version, which a tag must name
        id: version
        run: |
          version=$(python -c 'from packages.commands import VERSION; print(VERSION)')
          [ "$GITHUB_REF_TYPE" != tag ] || [ "$GITHUB_REF_NAME" = "v$version" ]
          echo "version=$version" >> "$GITHUB_OUTPUT"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: .ci/install .ci/packages*.txt
      - run: make dist DIST_FLAGS=--strict
      - name: Install and run the packages
        env:
          CI_REQUIRE_TOOLS: 1
          EDGEFLOW_DIST: dist
        run: |
          make .venv/installed-checks
          .venv/bin/pytest -m slow tests/release/test_packages.py
      - uses: actions/upload-artifact@v4
        with:
          name: package-dist
          path: dist/edgeflow*

  wheels:
    name: The runtime's wheels on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install "cibuildwheel~=3.0"
      - run: python -m cibuildwheel --output-dir dist runtime
      - uses: actions/upload-artifact@v4
        with:
          name: package-wheels-${{ matrix.os }}
          path: dist/*.whl

  classifier:
    name: The sample apps' model
    needs: dist
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: package-dist
          path: dist
      - run: |
          wheels=(dist/edgeflow-*.whl)
          pip install "${wheels[0]}[pretrained]" dist/edgeflow_runtime-*-abi3-*x86_64.whl
          edgeflow convert hf://microsoft/resnet-50 -o classifier.eflow
      - uses: actions/upload-artifact@v4
        with:
          name: classifier
          path: classifier.eflow

  android:
    name: The Android library and sample app
    needs: [dist, classifier]
    runs-on: ubuntu-24.04
    env:
      VERSION: ${{ needs.dist.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.13"
      - uses: actions/download-artifact@v4
        with:
          name: classifier
          path: runtime/examples/android/src/main/assets
      - run: gradle -p runtime/android assembleRelease
      - run: gradle -p runtime/examples/android assembleDebug
      - run: |
          mkdir dist
          cp runtime/android/build/outputs/aar/edgeflow-release.aar "dist/edgeflow-$VERSION.aar"
          cp runtime/examples/android/build/outputs/apk/debug/sample-debug.apk \
            "dist/edgeflow-$VERSION-sample.apk"
      - name: Check that every segment is aligned to 16 KB
        run: |
          unzip -q "dist/edgeflow-$VERSION.aar" -d unpacked
          alignments=$(readelf -lW unpacked/jni/*/*.so | awk '$1 == "LOAD" {print $NF}' | sort -u)
          test "$alignments" = 0x4000
      - uses: actions/upload-artifact@v4
        with:
          name: package-android
          path: dist/*

  apple:
    name: The Swift package and iOS sample app
    needs: [dist, classifier]
    runs-on: macos-15
    env:
      VERSION: ${{ needs.dist.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: classifier
          path: runtime/examples/ios/Sample.swiftpm
      - run: runtime/apple/build-xcframework
      - name: Pack the Swift package, before building adds files to it
        run: |
          mkdir dist
          cp -R runtime/apple Edgeflow
          zip -qry "dist/edgeflow-$VERSION-swift.zip" Edgeflow -x Edgeflow/build-xcframework
      - run: swift build --package-path runtime/apple
      - name: Build the sample app
        working-directory: runtime/examples/ios/Sample.swiftpm
        run: >-
          xcodebuild -scheme Sample -destination 'generic/platform=iOS Simulator'
          CODE_SIGNING_ALLOWED=NO build
      - uses: actions/upload-artifact@v4
        with:
          name: package-apple
          path: dist/*

  release:
    name: A draft release
    if: github.ref_type == 'tag'
    needs: [dist, wheels, android, apple]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: package-*
          merge-multiple: true
      - run: |
          sha256sum edgeflow* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "" edgeflow* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
