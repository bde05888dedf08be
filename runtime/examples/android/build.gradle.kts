// An app that names what is in a photo. docs/mobile.md says how to build it.
plugins {
    id("com.android.application") version "8.11.1"
}

android {
    namespace = "edgeflow.sample"
    compileSdk = 35

    defaultConfig {
        minSdk = 28 // for ImageDecoder; edgeflow itself needs 21
        targetSdk = 35
    }

    androidResources {
        // Only a file that is stored uncompressed can be mapped.
        noCompress += "eflow"
    }
}

dependencies {
    implementation(files("../../android/build/outputs/aar/edgeflow-release.aar"))
}
