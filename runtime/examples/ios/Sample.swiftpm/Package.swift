// swift-tools-version: 5.9
import AppleProductTypes
import PackageDescription

// An app that names what is in a photo. docs/mobile.md says how to build it.
let package = Package(
  name: "Sample",
  platforms: [.iOS("16.0")],
  products: [
    .iOSApplication(
      name: "Sample",
      targets: ["AppModule"],
      bundleIdentifier: "edgeflow.sample",
      displayVersion: "1.0",
      bundleVersion: "1",
      supportedDeviceFamilies: [.pad, .phone],
      supportedInterfaceOrientations: [.portrait, .landscapeLeft, .landscapeRight]
    )
  ],
  dependencies: [.package(name: "Edgeflow", path: "../../../apple")],
  targets: [
    .executableTarget(
      name: "AppModule",
      dependencies: [.product(name: "EdgeflowKit", package: "Edgeflow")],
      path: ".",
      resources: [.copy("classifier.eflow")]
    )
  ]
)
