import SwiftUI

/// The one filled button of a screen.
struct PrimaryButton: View {
    private let title: LocalizedStringKey
    private let action: () -> Void

    init(_ title: LocalizedStringKey, action: @escaping () -> Void) {
        self.title = title
        self.action = action
    }

    var body: some View {
        Button(action: action) {
            Text(title).bold().frame(maxWidth: .infinity, minHeight: 36)
        }
        .buttonStyle(.borderedProminent)
    }
}
