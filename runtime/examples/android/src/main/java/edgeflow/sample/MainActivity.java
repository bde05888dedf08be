package edgeflow.sample;

import android.app.Activity;
import android.content.Intent;
import android.content.res.AssetFileDescriptor;
import android.graphics.Bitmap;
import android.graphics.ImageDecoder;
import android.net.Uri;
import android.os.Bundle;
import android.widget.Button;
import android.widget.ImageView;
import android.widget.LinearLayout;
import android.widget.TextView;
import edgeflow.EdgeflowException;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Lets the user choose a photo, and shows it with its labels. */
public final class MainActivity extends Activity {
  private static final String MODEL = "classifier.eflow";
  private static final int CHOOSE_PHOTO = 1;
  private static final int LARGE_SIDE = 1024;

  private final ExecutorService worker = Executors.newSingleThreadExecutor();
  private Classifier classifier; // used only by the worker
  private ImageView picture;
  private TextView answer;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    picture = new ImageView(this);
    answer = new TextView(this);
    answer.setTextSize(20);
    Button button = new Button(this);
    button.setText("Choose a photo");
    Intent choose = new Intent(Intent.ACTION_GET_CONTENT).setType("image/*");
    choose.addCategory(Intent.CATEGORY_OPENABLE);
    button.setOnClickListener(view -> startActivityForResult(choose, CHOOSE_PHOTO));

    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.setFitsSystemWindows(true);
    column.addView(
        picture, new LinearLayout.LayoutParams(LinearLayout.LayoutParams.MATCH_PARENT, 0, 1));
    column.addView(answer);
    column.addView(button);
    setContentView(column);
  }

  @Override
  protected void onActivityResult(int request, int result, Intent chosen) {
    if (request == CHOOSE_PHOTO && result == RESULT_OK) {
      worker.execute(() -> classify(chosen.getData()));
    }
  }

  @Override
  protected void onDestroy() {
    worker.execute(
        () -> {
          if (classifier != null) {
            classifier.close();
          }
        });
    worker.shutdown();
    super.onDestroy();
  }

  private void classify(Uri uri) {
    try {
      if (classifier == null) {
        classifier = new Classifier(mapModel());
      }
      Bitmap photo = decode(uri);
      int width = photo.getWidth();
      int height = photo.getHeight();
      int[] pixels = new int[width * height];
      photo.getPixels(pixels, 0, width, 0, 0, width, height);
      show(photo, classifier.describe(pixels, width, height));
    } catch (IOException | EdgeflowException error) {
      show(null, error.toString());
    }
  }

  private void show(Bitmap photo, String text) {
    runOnUiThread(
        () -> {
          picture.setImageBitmap(photo);
          answer.setText(text);
        });
  }

  private ByteBuffer mapModel() throws IOException {
    try (AssetFileDescriptor asset = getAssets().openFd(MODEL)) {
      FileChannel apk = new FileInputStream(asset.getFileDescriptor()).getChannel();
      return apk.map(FileChannel.MapMode.READ_ONLY, asset.getStartOffset(), asset.getLength());
    }
  }

  /** The photo, upright, and shrunk if it is far larger than a model needs. */
  private Bitmap decode(Uri uri) throws IOException {
    return ImageDecoder.decodeBitmap(
        ImageDecoder.createSource(getContentResolver(), uri),
        (decoder, info, source) -> {
          // The pixels of a hardware bitmap cannot be read.
          decoder.setAllocator(ImageDecoder.ALLOCATOR_SOFTWARE);
          int side = Math.max(info.getSize().getWidth(), info.getSize().getHeight());
          decoder.setTargetSampleSize(Math.max(1, side / LARGE_SIDE));
        });
  }
}
