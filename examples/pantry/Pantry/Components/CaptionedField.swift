import SwiftUI

struct CaptionedField: View {
    private let caption: LocalizedStringKey
    @Binding private var text: String

    init(_ caption: LocalizedStringKey, text: Binding<String>) {
        self.caption = caption
        _text = text
    }

    var body: some View {
        VStack(alignment: .leading, spacing: 6) {
            Text(caption).font(.caption.bold()).foregroundStyle(.secondary)
            TextField("", text: $text).textFieldStyle(.roundedBorder)
        }
    }
}
