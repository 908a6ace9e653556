import java.nio.file.Files;

public class FilesTest {
    @org.junit.Test
    public void readsWhatItWrote() throws Exception {
        org.junit.Assert.assertEquals("text", Files.readString(Files.writeString(Files.createTempFile("a", "b"), "text")));
    }
}
