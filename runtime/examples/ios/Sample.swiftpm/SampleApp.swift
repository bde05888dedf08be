import PhotosUI
import SwiftUI

@main
struct SampleApp: App {
  var body: some Scene {
    WindowGroup { PhotoView() }
  }
}

/// Lets the user choose a photo, and shows it with its labels.
@MainActor
struct PhotoView: View {
  @State private var classifier = Classifier()
  @State private var chosen: PhotosPickerItem?
  @State private var picture: UIImage?
  @State private var answer = ""

  var body: some View {
    VStack(spacing: 16) {
      if let picture {
        Image(uiImage: picture).resizable().scaledToFit()
      }
      Text(answer)
      PhotosPicker("Choose a photo", selection: $chosen, matching: .images)
    }
    .padding()
    .task(id: chosen) { await classify() }
  }

  private func classify() async {
    do {
      guard let photo = try await chosen?.loadTransferable(type: Data.self) else { return }
      let labels = try await classifier.describe(photo)
      // Choosing another photo cancels this task.
      if !Task.isCancelled { (picture, answer) = (UIImage(data: photo), labels) }
    } catch {
      if !Task.isCancelled { (picture, answer) = (nil, error.localizedDescription) }
    }
  }
}
