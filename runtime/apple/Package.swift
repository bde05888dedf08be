// swift-tools-version: 5.9
import PackageDescription

// build-xcframework makes Edgeflow.xcframework, whose module `Edgeflow` is the C interface.
let package = Package(
  name: "Edgeflow",
  platforms: [.iOS(.v13), .macOS(.v11)],
  products: [.library(name: "EdgeflowKit", targets: ["EdgeflowKit"])],
  targets: [
    .binaryTarget(name: "Edgeflow", path: "Edgeflow.xcframework"),
    .target(
      name: "EdgeflowKit", dependencies: ["Edgeflow"], linkerSettings: [.linkedLibrary("c++")]),
  ]
)
